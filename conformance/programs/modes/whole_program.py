"""Compile the body as one function, call it, and look at the boundary."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.ranking import PLAIN_OPS
from stridecheck.conformance.programs.causes.traits import operand_traits, roughly
from stridecheck.conformance.programs.causes.whole_program import cause_of
from stridecheck.conformance.programs.modes.compiled_calls import check_in_batches
from stridecheck.conformance.programs.modes.programs import ProgramChecker
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.oracles.choice import expect
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reference_impl.registry import BACKWARD, REQUIRES_GRAD
from stridecheck.reports.record import Cause


class WholeProgram(ProgramChecker):
    observed = "at the function's boundary"
    whole = True
    block = 32
    blameless = PLAIN_OPS  # every write, for one, is turned into the plainest

    def _as_run(self, case: Traced) -> Traced:
        return _for_a_compiler(case)

    def prepare(self, program: Program) -> Traced:
        return _for_a_compiler(expect(program, stepwise=False))

    def run(self, driver: Driver, cases: Sequence[Traced], tally: Tally) -> list[Divergence | None]:
        return check_in_batches(driver, cases, tally)

    def cause(self, case: Traced, divergence: Divergence, coarse: bool) -> Cause:
        return cause_of(case, divergence, coarse)

    def cut(self, failure: Failure[Program]) -> Program:
        return failure.example

    def blames(self, case: Traced, divergence: Divergence, like: Step | None) -> bool:
        return True

    def traits(self, case: Traced) -> set[str]:
        return roughly(operand_traits(case.trace))

    def is_telling(self, cause: Cause) -> bool:
        """One with no particular op fits too many programs."""
        return not cause.needs or (cause.names_op and cause.op not in self.blameless)


def _for_a_compiler(case: Traced) -> Traced:
    if case.program == Program(body=case.program.inside):
        case = _with_all_returned(case)
    return _with_refusal_used(case if case.trace.exact else _with_backward_outside(case))


def _with_refusal_used(case: Traced) -> Traced:
    """A compiler may drop a step that nothing uses, and its error with it."""
    program, trace = case
    if not trace.calls or not program.body or len(trace.calls[0]) != len(program.body):
        return case
    last = program.body[-1]
    if not trace.calls[0][-1].error or last.results or last.after:
        return case
    if last.mutates:
        made = (name for name in last.operands if name not in program.params)
        return Traced(replace(program, returns=tuple(dict.fromkeys(made))), trace)
    body = (*program.body[:-1], last._replace(result="refused"))
    return Traced(replace(program, body=body, returns=("refused",)), trace)


def _with_all_returned(case: Traced) -> Traced:
    """Plain statements mark no boundary, so a compiler is asked for all that they make. It cannot
    make a leaf of autograd, so the steps up to the last such one make its inputs."""
    program, trace = case
    moments = [moment for moment in trace.calls[0] if moment.step]
    named = tuple(moment.step for moment in moments if moment.step)
    steps = named + program.body[len(named) :]
    forward = list(takewhile(lambda step: step.op not in BACKWARD, steps))
    start = max((at + 1 for at, step in enumerate(forward) if step.op == REQUIRES_GRAD), default=0)
    used = {name for step in steps[start:] for name in step.operands}
    inputs = tuple(name for step in steps[:start] for name in step.results if name in used)
    made = (name for m in moments[start:] if m.step and not m.error for name in m.step.results)
    return expect(Program(steps[:start], inputs, steps[start:], tuple(made), (inputs,)), False)


def _with_backward_outside(case: Traced) -> Traced:
    """A backward pass ends a compiler's graph, so the function returns what the rest needs."""
    program = case.program
    inside = tuple(takewhile(lambda step: step.op not in BACKWARD, program.inside))
    if inside == program.inside:
        return case
    later = tuple(step._replace(after=True) for step in program.body[len(inside) :])
    wanted = {*program.returns, *(name for step in later for name in step.operands)}
    returns = tuple(name for step in inside for name in step.results if name in wanted)
    return expect(replace(program, body=inside + later, returns=returns), stepwise=False)
