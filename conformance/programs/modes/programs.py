"""The checker of programs: what the two ways to run one have in common."""

from abc import abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from stridecheck.conformance.harness.findings import (
    Described,
    Divergence,
    Failure,
    Finding,
    Identity,
)
from stridecheck.conformance.harness.interface import Checker, Hang, Profile
from stridecheck.conformance.harness.reduction import Reduced, Reduction
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.identity import Form, form_of, identity_of
from stridecheck.conformance.programs.moments import SETUP, moments_until
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.oracles.choice import Oracles
from stridecheck.conformance.programs.reduce.programs import Reducer
from stridecheck.conformance.programs.writeup.finding import write_up
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.printer import to_python
from stridecheck.reference_impl.program.trace import Moment, Traced
from stridecheck.reports import record
from stridecheck.reports.record import Cause
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.generate import generate
from stridecheck.strategies.mixed import generate_mixed
from stridecheck.strategies.reach import HUGE, NEAR, THOUSANDS, Reach
from stridecheck.strategies.selection import choose_vocabulary
from stridecheck.strategies.vocabulary import Vocabulary

EVERYTHING = choose_vocabulary()


@dataclass(frozen=True)
class ProgramChecker(Checker[Program, Traced]):
    vocabulary: Vocabulary = EVERYTHING  # what the run asks for, of what the target offers
    dtypes: tuple[DType, ...] = EVERYTHING.dtypes  # all that it offers
    on_eager: bool = False
    has_stand_in: bool = False  # one that compiles, as the target does

    whole: ClassVar[bool]  # whether the body is compiled as one function
    observed: ClassVar[str]  # when the target is looked at
    blameless: ClassVar[Container[str]] = ()  # ops that reduction puts into causes not their own

    @property
    def narrowed(self) -> bool:
        return self.vocabulary.dtypes != self.dtypes

    def example(self, case: Traced) -> Program:
        return case.program

    def steps(self, example: Program) -> Sequence[Step]:
        return example.body

    def describe(self, case: Traced) -> Described:
        oracle = "reference" if case.trace.exact else "twin" if self.on_eager else "eager"
        return Described(len(case.program.body), to_python(case.program), oracle)

    def simplify(
        self, failure: Failure[Program], reduction: Reduction[Program, Traced]
    ) -> Reduced[Program]:
        dtypes = self.dtypes if reduction.goal.wide else self.vocabulary.dtypes
        return Reducer(reduction, self, replace(self.vocabulary, dtypes=dtypes)).reduce(failure)

    def write_up(self, finding: Finding[Program], script: str) -> record.Finding:
        return write_up(self.prepare(finding.example), self.whole, finding, lambda *_: (script, ""))

    def generate(
        self, choose: Choices, vocabulary: Vocabulary, mixed: bool = False, reach: Reach = NEAR
    ) -> Traced:
        """A `mixed` program may have the vocabulary's unmodelled ops too."""
        too_slow = vocabulary.slow and reach in (THOUSANDS, HUGE) and not choose.one_in(10)
        if too_slow or (reach.calls > 1 and not self.whole):
            reach = NEAR
        if not mixed and reach is NEAR:
            return self._as_run(generate(choose, vocabulary, self.whole))
        oracles = Oracles(quick=True)  # long sums and wide values often round, so they need eager
        made: Program | Traced
        if mixed:
            made = generate_mixed(choose, vocabulary, self.whole, Oracles, oracles, reach)
        else:
            made = generate(choose, vocabulary, self.whole, reach, oracles)
        if isinstance(made, Program):
            return self.prepare(made)
        if made.trace.thorough:  # it was recorded afresh, by the reference alone
            return self.prepare(made.program) if made.trace.unspecified else self._as_run(made)
        made.trace.exact = oracles.exact
        return made

    def _as_run(self, case: Traced) -> Traced:
        """As it will be run."""
        return case

    @abstractmethod
    def run(self, driver: Driver, cases: Sequence[Traced], tally: Tally) -> list[Divergence | None]:
        """In a worker."""

    def identity(self, case: Traced, divergence: Divergence) -> Identity:
        return identity_of(case, divergence)

    def form(self, case: Traced) -> Form:
        return form_of(case)

    def hang(self, finding: Finding[Program]) -> Hang:
        case, divergence = self.prepare(finding.example), finding.divergence
        moments = moments_until(divergence, case.trace)
        cause = self.cause(case, divergence, coarse=False)
        return Hang(cause, max((_elements(m) for m in moments if _is_of(m, cause.op)), default=0))

    def threatens(self, hang: Hang, case: Traced) -> bool:
        for call, moments in [(SETUP, case.trace.setup), *enumerate(case.trace.calls)]:
            uses = [
                at
                for at, m in enumerate(moments)
                if _is_of(m, hang.cause.op) and _elements(m) >= hang.size
            ]
            for at in range(uses[0], len(moments)) if uses else ():
                there = Divergence("hang", "process", None, None, (), call, at)
                if hang.cause.covers(self.cause(case, there, coarse=False)):
                    return True
        return False

    # For the reducer.

    @abstractmethod
    def cut(self, failure: Failure[Program]) -> Program:
        """The program without the steps that came too late to matter."""

    @abstractmethod
    def blames(self, case: Traced, divergence: Divergence, like: Step | None) -> bool:
        """Whether the fault may lie with a step of the body, and with one `like` this."""

    @abstractmethod
    def traits(self, case: Traced) -> set[str]:
        """What is unusual about the operands. A move may add none."""

    @abstractmethod
    def is_telling(self, cause: Cause) -> bool:
        """Whether an unreduced program that fits this cause can be believed to have it."""


def _is_of(moment: Moment, op: str) -> bool:
    return moment.step is not None and moment.step.op == op


def _elements(moment: Moment) -> int:
    return max((x.numel() for x in moment.operands), default=0)


def checker_of(profile: Profile[Program]) -> ProgramChecker:
    assert isinstance(profile.checker, ProgramChecker)
    return profile.checker
