"""The order in which moves are tried on a program, and which candidates are worth a check."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from stridecheck.conformance.harness.findings import Divergence, Failure, Identity
from stridecheck.conformance.harness.reduction import Reduced, Reduction
from stridecheck.conformance.programs.causes.identity import identity_of, manner_of
from stridecheck.conformance.programs.causes.whole_program import ANOTHER_OP
from stridecheck.conformance.programs.moments import SETUP, step_before
from stridecheck.conformance.programs.oracles.choice import EAGER, evaluate
from stridecheck.conformance.programs.reduce import calls, sizes, structure
from stridecheck.conformance.programs.reduce.inputs import simpler_inputs
from stridecheck.conformance.programs.reduce.tidy import complexity, tidy, unguard_last
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reference_impl.program.validate import check_program
from stridecheck.reports.record import Cause
from stridecheck.strategies.redraw import redraw
from stridecheck.strategies.vocabulary import Vocabulary

if TYPE_CHECKING:
    from stridecheck.conformance.programs.modes.programs import ProgramChecker

Move = Callable[[Program, Vocabulary], Iterator[Program]]

_STRUCTURE: tuple[Move, ...] = (
    *(structure.fewer_calls, structure.fewer_steps),
    *(structure.fewer_returns, structure.later_start),
)
_OF_INPUTS = (sizes.small_at_once, sizes.smaller_sizes, simpler_inputs)
_DETAIL: tuple[Move, ...] = (
    *(sizes.small_at_once, sizes.smaller_sizes),
    *(calls.plainer_writes, calls.plainer_ops, simpler_inputs, structure.separate_operands),
    *(calls.synonyms, calls.plainer_arguments, calls.by_position, calls.fresh_arguments),
)


class _Best(NamedTuple):
    case: Traced
    divergence: Divergence
    cause: Cause
    complexity: tuple[int, ...]
    identity: Identity | None  # if the reduction is strict


@dataclass
class Reducer:
    reduction: Reduction[Program, Traced]
    checker: "ProgramChecker"
    vocabulary: Vocabulary
    _exact: bool = True  # if the failure needs no rounding, no candidate may
    _last: tuple[str, Traced | None] = ("", None)

    def reduce(self, failure: Failure[Program]) -> Reduced[Program]:
        best = self._judged(self.checker.prepare(failure.example), failure.divergence)
        self._exact = best.case.trace.exact
        if (met := self.reduction.met(best.cause)) and self.checker.is_telling(met):
            return failure, met
        best = self._first_improvement(best, self._cuts(failure)) or best
        best = self._exhaust(best, _STRUCTURE, early=False)
        best = self._exhaust(best, _DETAIL + _STRUCTURE, early=True)
        return Failure(best.case.program, best.divergence), self.reduction.met(
            best.cause
        ) or best.cause

    def _cuts(self, failure: Failure[Program]) -> Iterator[Program]:
        program, divergence = failure
        if divergence.call == SETUP:
            yield structure.setup_step_alone(program, divergence.at)
            return
        program = self.checker.cut(failure)
        yield program
        # Tidying drops an input that no step uses, but a fault may reach it through an alias.
        yield replace(program, returns=program.returns + program.params)

    def _exhaust(self, best: _Best, moves: Sequence[Move], early: bool) -> _Best:
        idle = 0
        while True:
            for move in moves:
                while not self._settled(best, early):
                    candidates = move(best.case.program, self.vocabulary)
                    if move in _OF_INPUTS:
                        candidates = self._refitted(candidates, best.case)
                    better = self._first_improvement(best, candidates, move)
                    if better is None:
                        break
                    best, idle = better, 0
                idle += 1
                if idle >= len(moves):
                    return best

    def _settled(self, best: _Best, early: bool) -> bool:
        """Before `early`, spare steps may remain, and the fault may lie with one of them."""
        identity, goal = best.identity, self.reduction.goal
        listed = identity and (identity in goal.known or identity.form in goal.likely)
        if listed and (early or len(best.case.program.body) == 1):
            return True
        met = self.reduction.met(best.cause)
        if met is None or ANOTHER_OP in met.needs:  # with plain inputs, that op may be at fault
            return False
        return early or len(best.case.program.body) == 1

    def _first_improvement(
        self,
        best: _Best,
        programs: Iterator[Program],
        move: Move | None = None,
    ) -> _Best | None:
        """With no `move`, the programs are cuts, which need be no simpler."""
        cases = self._worth_checking(best, programs, tied=move is None)
        same_result = move in (calls.synonyms, calls.by_position)
        # Dropping a step that only passed a wrong value on may change how it is wrong.
        manner = best.identity.manner if best.identity and move in _DETAIL else None
        if best.identity and move is simpler_inputs:  # a leap could land on another bug
            cases = (case for case in cases if _rank(case) >= _rank(best.case) - 1)
        if same_result:
            cases = (case for case in cases if _outcome(case) == _outcome(best.case))
        step = None if same_result else step_before(best.divergence, best.case.trace)
        for case, divergence in self.reduction.alike(cases, best.divergence):
            blamed = self.checker.blames(case, divergence, step)
            if blamed and (not manner or manner == manner_of(case, divergence)):
                return self._judged(case, divergence)
        return None

    def _worth_checking(
        self, best: _Best, programs: Iterator[Program], tied: bool
    ) -> Iterator[Traced]:
        offered: set[str] = set()
        allowed = self.checker.traits(best.case)
        for program in programs:
            program = unguard_last(tidy(program))
            text = repr(program)
            if text in self.reduction.tried or text in offered or not program.body:
                continue
            offered.add(text)
            case = self._sound(program)
            # With a trait that it lacked, a program might slide into another bug of the same op.
            if case and (
                tied
                or (complexity(case) < best.complexity and self.checker.traits(case) <= allowed)
            ):
                yield case

    def _refitted(self, programs: Iterator[Program], old: Traced) -> Iterator[Program]:
        """Each program, and if its new inputs no longer suit a step, with that step drawn again."""
        wanted = _refusals(old)
        for program in map(tidy, programs):
            if repr(program) in self.reduction.tried or not (case := self._sound(program)):
                continue
            if _refusals(case) == wanted:
                yield program
                continue
            for seed in range(3):
                if fitted := self._refit(case, wanted, seed):
                    yield fitted

    def _refit(self, case: Traced, wanted: list[bool], seed: int) -> Program | None:
        for at, refused in enumerate(wanted):
            if _refusals(case)[at : at + 1] != [refused]:
                op, choose = case.program.body[at].op, calls.small_choices(seed)
                drawn = redraw(case.program, at, op, refused, choose, self.vocabulary, evaluate)
                fitted = drawn and self._sound(drawn)
                if not fitted or len(fitted.program.body) != len(wanted):
                    return None
                case = fitted
        return case.program

    def _sound(self, program: Program) -> Traced | None:
        """Moves are blind, so a candidate may be nonsense that no oracle can run."""
        if (text := repr(program)) != self._last[0]:  # most are asked about twice in a row
            self._last = text, self._traced_if_sound(program)
        return self._last[1]

    def _traced_if_sound(self, program: Program) -> Traced | None:
        try:
            check_program(program, EAGER)
            case = self.checker.prepare(program)
        except Exception:
            return None
        errors = [moment.error for call in case.trace.calls for moment in call]
        misuse = any(isinstance(error, TypeError) and "argument" in str(error) for error in errors)
        defined = case.trace.calls and not case.trace.unspecified
        return case if defined and not misuse and case.trace.exact >= self._exact else None

    def _judged(self, case: Traced, divergence: Divergence) -> _Best:
        cause = self.reduction.cause(case, divergence)
        identity = identity_of(case, divergence) if self.reduction.goal.strict else None
        return _Best(case, divergence, cause, complexity(case), identity)


def _rank(case: Traced) -> int:
    return max((x.ndim for moment in case.trace.calls[0] for x in moment.operands), default=0)


def _refusals(case: Traced) -> list[bool]:
    return [moment.error is not None for moment in case.trace.calls[0] if moment.step]


def _outcome(case: Traced) -> object:
    """All that is expected of a program's first call, but for its sharing."""
    return [
        (str(moment.error), [_apart(x) for x in moment.seen.values()])
        for moment in case.trace.calls[0]
    ]


def _apart(x: object) -> object:
    return x._replace(storage=None, memory=None) if isinstance(x, Observation) else x
