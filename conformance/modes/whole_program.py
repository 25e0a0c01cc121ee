"""Compile the body as one function, call it, and look at the boundary."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.causes.ranking import PLAIN_OPS
from conformance.causes.traits import operand_traits, roughly
from conformance.causes.whole_program import cause_of
from conformance.compare.divergence import Divergence, Failure
from conformance.compare.tally import Tally
from conformance.modes.compiled_calls import check_in_batches
from conformance.modes.programs import ProgramMode
from conformance.observe.driver import Driver
from conformance.oracles.choice import expect
from reference_impl.program import Program, Step
from reference_impl.program.trace import Traced
from reports.record import Cause
from strategies.choices import Choices
from strategies.generate import generate
from strategies.vocabulary import Vocabulary


class WholeProgram(ProgramMode):
    observed = "at the function's boundary"
    block = 32
    blameless = PLAIN_OPS  # every write, for one, is turned into the plainest

    def generate(self, choose: Choices, vocabulary: Vocabulary) -> Traced:
        return _for_a_compiler(generate(choose, vocabulary, whole=True))

    def trace(self, program: Program) -> Traced:
        return _for_a_compiler(expect(program, stepwise=False))

    def _check(
        self, driver: Driver, cases: Sequence[Traced], tally: Tally
    ) -> list[Divergence | None]:
        return check_in_batches(driver, cases, tally)

    def cause(self, case: Traced, divergence: Divergence, coarse: bool) -> Cause:
        return cause_of(case, divergence, coarse)

    def cut(self, failure: Failure) -> Program:
        program: Program = failure.program
        return program

    def blames(self, case: Traced, divergence: Divergence, like: Step | None) -> bool:
        return True

    def traits(self, case: Traced) -> set[str]:
        return roughly(operand_traits(case.trace))

    def is_telling(self, cause: Cause) -> bool:
        """One with no particular op fits too many programs."""
        return not cause.needs or (cause.names_op and cause.op not in self.blameless)


def _for_a_compiler(case: Traced) -> Traced:
    if case.program == Program(body=case.program.body):
        case = _with_all_returned(case)
    return _with_refusal_used(case)


def _with_refusal_used(case: Traced) -> Traced:
    """A compiler may drop a step that nothing uses, and its error with it."""
    program, trace = case
    if not trace.calls or not program.body or len(trace.calls[0]) != len(program.body):
        return case
    last = program.body[-1]
    if not trace.calls[0][-1].error or last.results:
        return case
    if last.mutates:
        made = (name for name in last.operands if name not in program.params)
        return Traced(replace(program, returns=tuple(dict.fromkeys(made))), trace)
    body = (*program.body[:-1], last._replace(result="refused"))
    return Traced(replace(program, body=body, returns=("refused",)), trace)


def _with_all_returned(case: Traced) -> Traced:
    """Plain statements mark no boundary, so a compiler is asked for all that they make."""
    program, trace = case
    moments = [moment for moment in trace.calls[0] if moment.step]
    named = tuple(moment.step for moment in moments if moment.step)
    made = (name for m in moments if m.step and not m.error for name in m.step.results)
    program = Program(body=named + program.body[len(named) :], returns=tuple(made))
    return expect(program, stepwise=False)
