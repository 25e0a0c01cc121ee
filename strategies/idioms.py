"""Shapes of program that set a compiler's passes to work, and that chance alone seldom makes."""

from collections.abc import Callable
from dataclasses import replace

from stridecheck.reference_impl.program import Program, Ref, Step
from stridecheck.reference_impl.program.trace import Trace
from stridecheck.reference_impl.registry import Family, Form, family_of
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.vocabulary import Vocabulary

Idiom = Callable[[Choices, Program], Program | None]
Run = Callable[[Program], Trace]

_COMPUTATIONS = (Family.COPY, Family.COMPUTE)


def _write_first(choose: Choices, program: Program) -> Program:
    """Functionalisation: after a write to an input, every use of it is of a new tensor."""
    return replace(program, body=(_write(choose, choose.pick(program.params)), *program.body))


def _write_through_a_view(choose: Choices, program: Program) -> Program | None:
    """Functionalisation again: the write is carried back to the base by the view's inverse."""
    at = _some_step(choose, program, Family.VIEW)
    if at is None:
        return None
    return _followed_by(program, at, _write(choose, program.body[at].results[0]))


def _return_a_copy(choose: Choices, program: Program) -> Program | None:
    """Redundant copies: one may be dropped, but not if the caller could tell."""
    name = choose.pick(program.returns)
    if any(name in s.results and family_of(s.op) is Family.CHECK for s in program.body):
        return None
    copy = Step("clone", Form.METHOD, (Ref(name),), result="copied")
    others = tuple(other for other in program.returns if other != name)
    return replace(program, body=(*program.body, copy), returns=(*others, "copied"))


def _same_step_twice(choose: Choices, program: Program) -> Program | None:
    """Common subexpressions: two results that are equal must still be two."""
    at = _some_step(choose, program, *_COMPUTATIONS)
    if at is None:
        return None
    step = program.body[at]
    twin = step.renamed(lambda name: f"twin_{name}" if name in step.results else name)
    return _followed_by(program, at, twin, *step.results, *twin.results)


def _write_back(choose: Choices, program: Program) -> Program | None:
    """Buffer reuse: a result that is copied into its operand invites working in place."""
    at = _some_step(choose, program, *_COMPUTATIONS)
    if at is None:
        return None
    step = program.body[at]
    copy = Step("copy_", Form.METHOD, (Ref(step.operands[0]), Ref(step.results[0])))
    return _followed_by(program, at, copy, *step.results)


def _write(choose: Choices, name: str) -> Step:
    return Step(choose.pick(("add_", "mul_")), Form.METHOD, (Ref(name), 2))


def _some_step(choose: Choices, program: Program, *families: Family) -> int | None:
    places = [
        at
        for at, step in enumerate(program.body)
        if family_of(step.op) in families and step.results
    ]
    return choose.pick(places) if places else None


def _followed_by(program: Program, at: int, step: Step, *returned: str) -> Program:
    body = (*program.body[: at + 1], step, *program.body[at + 1 :])
    return replace(program, body=body, returns=tuple(dict.fromkeys(program.returns + returned)))


_IDIOMS: tuple[Idiom, ...] = (
    *(_write_back, _write_through_a_view, _return_a_copy),
    *(_same_step_twice, _write_first),
)


def with_idioms(
    choose: Choices, program: Program, vocabulary: Vocabulary, longest: int, run: Run
) -> tuple[Program, Trace]:
    """The program with some idioms added, wherever it still runs to its end."""
    trace = None
    for idiom in _IDIOMS if program.params and program.returns else ():
        changed = choose.one_in(3) and len(program.body) < longest and idiom(choose, program)
        if changed and all(step.op in vocabulary.offered for step in changed.body):
            tried = run(changed)
            if finishes(changed, tried):
                program, trace = changed, tried
    return program, trace or run(program)


def finishes(program: Program, trace: Trace) -> bool:
    ends = [call[-1] for call in trace.calls if call and call[-1].step is None]
    return len(ends) == len(program.calls)
