"""Shapes of program that set a compiler's passes to work, and that chance alone seldom makes."""

from collections.abc import Callable
from dataclasses import replace

from reference_impl.program import Program, Ref, Step
from reference_impl.program.trace import record
from reference_impl.registry import OPS, Family, Form
from strategies.choices import Choices
from strategies.vocabulary import Vocabulary

Idiom = Callable[[Choices, Program], Program]


def _write_first(choose: Choices, program: Program) -> Program:
    """Functionalisation: after a write to an input, every use of it is of a stand-in."""
    write = Step(choose.pick(("add_", "mul_")), Form.METHOD, (Ref(choose.pick(program.params)), 2))
    return replace(program, body=(write, *program.body))


def _same_step_twice(choose: Choices, program: Program) -> Program:
    """Common subexpressions: two results that are equal must still be two."""
    at = _some_computation(choose, program)
    if at is None:
        return program
    step = program.body[at]
    return _followed_by(program, at, step._replace(result="twin"), *step.results, "twin")


def _write_back(choose: Choices, program: Program) -> Program:
    """Buffer reuse: a result that is copied into its operand invites working in place."""
    at = _some_computation(choose, program)
    if at is None:
        return program
    step = program.body[at]
    copy = Step("copy_", Form.METHOD, (Ref(step.operands[0]), Ref(step.results[0])))
    return _followed_by(program, at, copy, *step.results)


def _some_computation(choose: Choices, program: Program) -> int | None:
    places = [
        at
        for at, step in enumerate(program.body)
        if OPS[step.op].family in (Family.COPY, Family.COMPUTE) and isinstance(step.result, str)
    ]
    return choose.pick(places) if places else None


def _followed_by(program: Program, at: int, step: Step, *returned: str) -> Program:
    body = (*program.body[: at + 1], step, *program.body[at + 1 :])
    return replace(program, body=body, returns=tuple(dict.fromkeys(program.returns + returned)))


_IDIOMS: tuple[Idiom, ...] = (_write_back, _same_step_twice, _write_first)


def with_idioms(choose: Choices, program: Program, vocabulary: Vocabulary) -> Program:
    """The program with some idioms added, wherever it still runs to its end."""
    for idiom in _IDIOMS if program.params and program.returns else ():
        if choose.one_in(3):
            changed = idiom(choose, program)
            if all(step.op in vocabulary.offered for step in changed.body) and _finishes(changed):
                program = changed
    return program


def _finishes(program: Program) -> bool:
    trace = record(program, stepwise=False)
    ends = [call[-1] for call in trace.calls if call and call[-1].step is None]
    return len(ends) == len(program.calls)
