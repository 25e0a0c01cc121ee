"""Run each step on the target, and look after each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from stridecheck.conformance.harness.findings import Divergence, Failure, worst
from stridecheck.conformance.harness.tally import Passed, Tally
from stridecheck.conformance.programs.causes.op_by_op import cause_of
from stridecheck.conformance.programs.causes.traits import operand_traits, role
from stridecheck.conformance.programs.compare.errors import compare_errors
from stridecheck.conformance.programs.compare.tensors import Comparison
from stridecheck.conformance.programs.modes.programs import ProgramChecker
from stridecheck.conformance.programs.moments import SETUP, moments_until, step_before, tallied
from stridecheck.conformance.programs.observe.driver import NOT_OFFERED, Driver
from stridecheck.conformance.programs.observe.reading import for_a_picture
from stridecheck.conformance.programs.oracles.choice import expect
from stridecheck.conformance.programs.oracles.freedoms import first_free
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.interpret import Scope, bind
from stridecheck.reference_impl.program.trace import Moment, Traced
from stridecheck.reference_impl.registry import BACKWARD
from stridecheck.reports.record import Cause


class OpByOp(ProgramChecker):
    observed = "after each step"
    whole = False
    block = 200

    def prepare(self, program: Program) -> Traced:
        return expect(program, stepwise=True)

    def run(self, driver: Driver, cases: Sequence[Traced], tally: Tally) -> list[Divergence | None]:
        return [self._located(driver, case, _follow(driver, case, tally)) for case in cases]

    def _located(self, driver: Driver, case: Traced, found: Divergence | None) -> Divergence | None:
        """A quick look may meet the damage of a write only at a later step."""
        if not found or case.trace.thorough:
            return found
        if not any(m.step and m.step.mutates for m in moments_until(found, case.trace)):
            return found
        closer = self.prepare(case.program)
        return worst([_follow(driver, closer, Tally()), found]) if closer.trace.thorough else found

    def cause(self, case: Traced, divergence: Divergence, coarse: bool) -> Cause:
        return cause_of(case, divergence, coarse)

    def suspects(self, failure: Failure[Program]) -> set[str]:
        program, divergence = failure
        steps = program.setup if divergence.call == SETUP else program.body
        return {step.op for step in steps[divergence.at : divergence.at + 1] or steps}

    def cut(self, failure: Failure[Program]) -> Program:
        program = failure.example
        return replace(program, body=program.body[: failure.divergence.at + 1])

    def blames(self, case: Traced, divergence: Divergence, like: Step | None) -> bool:
        step = step_before(divergence, case.trace)
        same = not like or not step or step.op == like.op or role(step) == role(like)
        return divergence.call != SETUP and same

    def traits(self, case: Traced) -> set[str]:
        return operand_traits(case.trace)

    def is_telling(self, cause: Cause) -> bool:
        return True


class _Unsupported(Exception):
    pass


def _follow(driver: Driver, case: Traced, tally: Tally) -> Divergence | None:
    """The first divergence that the target is held to, or else the first that it is not."""
    program, trace = case
    walk = _Walk(driver, tally, case)
    outer: Scope = {}
    with driver.context(), driver.suited_to(trace.is_large):
        setup = walk.follow(SETUP, trace.setup, len(trace.setup), outer)
        body: list[Moment] = []
        for call, (names, moments) in enumerate(zip(program.calls, trace.calls)):
            scope = {p: outer[name] for p, name in zip(program.params, names) if name in outer}
            limit = first_free(driver.target.freedoms, trace, moments)
            body += walk.follow(call, moments, limit, scope)
    if walk.found or any(moment.step for moment in body):  # making inputs is no pass by itself
        tally.compared(tallied(setup + body))
    return walk.found


class _Walk:
    def __init__(self, driver: Driver, tally: Tally, case: Traced) -> None:
        self.found: Divergence | None = None
        self._driver = driver
        self._tally = tally
        self._thorough = case.trace.thorough
        self._comparison = Comparison(driver, tally, case)
        self._place = (SETUP, 0)  # the call and the moment that are being compared
        self._probes = driver.write and not driver.observers["storage"]  # see sharing by writing
        self._stopped = False  # the two sides are no longer known to be in the same state
        self._gaps = False  # some variables were never made

    def follow(self, call: int, moments: list[Moment], limit: int, scope: Scope) -> list[Moment]:
        """Compare the first `limit` moments, as far as possible. Returns those compared."""
        self._comparison.forget_storages()  # they go by names, and each call has its own
        compared = []
        beat = self._driver.heartbeat.beat
        for at, moment in enumerate(moments):
            step = moment.step
            if at == limit:
                self._stopped = True
            if self._stopped or (self._gaps and step and not scope.keys() >= set(step.operands)):
                self._pass_over("not_checked", step)
                continue
            beat(call, at)
            self._place = call, at
            try:
                found = self._step(step, moment, scope) if step else self._end(moments, scope)
            except _Unsupported:
                self._pass_over("unsupported", step)
                continue
            compared.append(moment)
            if self._comparison.unread:
                self._count_unread(moment)
            if found:
                self._note(found._replace(call=call, at=at), moment, scope)
        return compared

    def _count_unread(self, moment: Moment) -> None:
        """A step is no evidence for its op if the values that it made could not be read."""
        step, unread = moment.step, self._comparison.unread
        made = step and (step.operands if step.mutates else step.results)
        if made and not moment.error and unread.intersection(made):
            self._tally.count("unread", [step])
        unread.clear()

    def _pass_over(self, why: Passed, step: Step | None) -> None:
        self._tally.count(why, [step])
        self._gaps = True
        self._stopped |= bool(step and (step.mutates or step.op in BACKWARD))

    def _step(self, step: Step, moment: Moment, scope: Scope) -> Divergence | None:
        driver, refusal = self._driver, moment.error
        if driver.lacks(step):
            self._tally.declined(NOT_OFFERED)
            raise _Unsupported
        try:
            result = driver.call(step, scope)
        except Exception as error:
            of_errors = compare_errors(driver, refusal, [error])
            if of_errors and driver.is_unsupported(step, error):
                self._tally.declined(error if driver.offers(step) else NOT_OFFERED)
                raise _Unsupported from None
            if not refusal:
                return of_errors
            found = self._look(moment, scope, step.mutates)
            return worst([found, of_errors]) if of_errors else found
        if refusal:
            return compare_errors(driver, refusal, [])
        try:
            bind(step, result, scope)
        except (TypeError, ValueError):
            count = len(result) if isinstance(result, tuple | list) else "not a sequence"
            return Divergence("shape", "results", len(step.results), count)
        found = self._look(moment, scope, step.mutates)
        if self._probes and not (found and found.kind in ("value", "shape")):
            return self._probe(step, moment, scope) or found
        return found

    def _end(self, moments: list[Moment], scope: Scope) -> Divergence | None:
        """See everything, unless that was just done after a mutation."""
        last = moments[-2].step if len(moments) > 1 else None
        return (
            None
            if self._thorough and last and last.mutates
            else self._look(moments[-1], scope, afresh=True)
        )

    def _look(self, moment: Moment, scope: Scope, afresh: bool) -> Divergence | None:
        seen = moment.seen
        if self._gaps:
            seen = {name: expected for name, expected in seen.items() if name in scope}
        if afresh:
            self._comparison.forget_storages()
        return self._comparison.compare(seen, scope, *self._place)

    def _probe(self, step: Step, moment: Moment, scope: Scope) -> Divergence | None:
        """Whether each result shares memory with the first operand, as it should."""
        for names in product(step.results, step.operands[:1]):
            if found := self._comparison.probe_sharing(names, moment.seen, scope):
                return found
        return None

    def _note(self, divergence: Divergence, moment: Moment, scope: Scope) -> None:
        held = divergence.kind in self._driver.held_to
        if held or not self.found:
            self.found = divergence._replace(
                evidence=for_a_picture(self._driver, moment.tensors, scope)
            )
        # With other strides, a later `reshape` or `as_strided` would differ and not be to blame.
        self._stopped = held or divergence.kind not in ("error-type", "cosmetic")
