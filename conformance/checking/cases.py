"""Pair a program with its trace, in the form that a kind of target needs."""

from dataclasses import replace

from reference_impl.program import Program
from reference_impl.program.trace import record
from strategies.generate import Generated


def traced(program: Program, whole: bool) -> Generated:
    case = Generated(program, record(program, stepwise=not whole))
    return for_a_compiler(case) if whole else case


def for_a_compiler(case: Generated) -> Generated:
    if case.program == Program(body=case.program.body):
        case = _with_all_returned(case)
    return _with_refusal_used(case)


def _with_refusal_used(case: Generated) -> Generated:
    """A compiler may drop a step that nothing uses, and its error with it."""
    program, trace = case
    if not trace.calls or not program.body or len(trace.calls[0]) != len(program.body):
        return case
    last = program.body[-1]
    if not trace.calls[0][-1].error or last.results:
        return case
    if last.mutates:
        made = (name for name in last.operands if name not in program.params)
        return Generated(replace(program, returns=tuple(dict.fromkeys(made))), trace)
    body = (*program.body[:-1], last._replace(result="refused"))
    return Generated(replace(program, body=body, returns=("refused",)), trace)


def _with_all_returned(case: Generated) -> Generated:
    """Plain statements mark no boundary, so a compiler is asked for all that they make."""
    program, trace = case
    moments = [moment for moment in trace.calls[0] if moment.step]
    named = tuple(moment.step for moment in moments if moment.step)
    made = (name for m in moments if m.step and not m.error for name in m.step.results)
    program = Program(body=named + program.body[len(named) :], returns=tuple(made))
    return Generated(program, record(program, stepwise=False))
