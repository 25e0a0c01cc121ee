"""Generate whole programs: inputs, a body, and for a compiler, what is returned and called."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from stridecheck.reference_impl.dtypes import bool_
from stridecheck.reference_impl.errors import Unspecified
from stridecheck.reference_impl.layout.overlap import may_repeat
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.beyond import Evaluate
from stridecheck.reference_impl.program.trace import (
    REFERENCE,
    Moment,
    Trace,
    Traced,
    record,
    storages,
)
from stridecheck.reference_impl.registry import Family, family_of
from stridecheck.strategies.arguments import GENERATORS, WEIGHTS
from stridecheck.strategies.arguments.elements.operands import is_known
from stridecheck.strategies.arguments.table import call
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.draft import Abandon, Draft, Undefined
from stridecheck.strategies.idioms import Run, with_idioms
from stridecheck.strategies.later_calls import called_three_times, called_twice
from stridecheck.strategies.patterns import draw_layout
from stridecheck.strategies.reach import NEAR, Reach, common_among
from stridecheck.strategies.spelling import spell
from stridecheck.strategies.vocabulary import Vocabulary

MAX_STEPS = 12
_MAX_COMPILED_STEPS = 6
_FAR_LENGTH = 10  # the last step may bring two more, to make its operands
_record = partial(record, stepwise=False)
_LENGTHS = (1, 2, 4, 7, 9, 10, 10, 11, 11, 11, 11, 11)  # a long body makes the most of its inputs


def generate(
    choose: Choices,
    vocabulary: Vocabulary,
    whole: bool = False,
    reach: Reach = NEAR,
    evaluate: Evaluate = REFERENCE.call,
) -> Traced:
    """A program, with its trace on the reference. `whole` is for a target that compiles it."""
    draft = Draft(choose, vocabulary, not whole, evaluate, reach)
    maybe_aliased_inputs(draft)
    return _whole(draft) if whole else _stepwise(draft)


def draw_step(draft: Draft, op: str, invalid: bool) -> Moment | None:
    """Add a step of `op`, after any that make its operands. None if it cannot be built."""
    draft.invalid = invalid
    try:
        step = spell(draft, op, GENERATORS[op](draft))
        return draft.add(step) if draft.vocabulary.writes or not step.writes_to_out else None
    except (Abandon, Unspecified):  # its arguments may hang on values that nobody knows
        return None


def _stepwise(draft: Draft) -> Traced:
    ops = _swarm(draft)
    length = draft.pick(_LENGTHS) if draft.reach is NEAR else _FAR_LENGTH
    try:
        for _ in range(length):
            _conjugate(draft)
            maybe_move_on(draft)
            if draft.body and draft.reach is NEAR and draft.one_in(12):
                with suppress(Abandon):
                    _call_again(draft)
            else:
                draw_step(draft, draft.pick(ops), draft.one_in(8))
            if len(draft.body) >= length:
                break
    except Undefined as undefined:
        return concluded(draft, undefined)
    return concluded(draft)


def concluded(draft: Draft, undefined: Undefined | None = None) -> Traced:
    """The program that an op-by-op draft has become, and its trace."""
    trace = Trace(draft.setup, [draft.body], inputs=storages(draft.outer))
    body = _steps(draft.body) + ([undefined.step] if undefined else [])
    if len(body) > MAX_STEPS:
        program = assemble(draft, body[:MAX_STEPS])
        return Traced(program, record(program))
    if undefined:
        trace.unspecified = (undefined.step, undefined.unspecified)
    else:
        draft.body.append(Moment(None, None, [], draft.recorder.see_all(draft.scope)))
    return Traced(assemble(draft, body), trace)


def maybe_move_on(draft: Draft) -> None:
    """Far programs are few, so each tries several layouts."""
    if draft.reach is not NEAR and draft.one_in(4):
        draft.live.clear()


def _conjugate(draft: Draft) -> None:
    """Any op may forget a lazy bit, and no input has one."""
    x = draft.live[-1] if draft.live else None
    if x is not None and x.dtype.is_complex and not x.conj_bit and draft.one_in(2):
        with suppress(Abandon):
            draft.derive("conj", x)


def _call_again(draft: Draft) -> None:
    """An earlier call, often after a write to its operand: a target may remember too much."""
    step = draft.pick(draft.body).step
    assert step is not None
    if step.operands and "add_" in draft.vocabulary.ops and draft.one_in(2):
        x = draft.scope[step.operands[0]]
        if x.dtype is not bool_ and not may_repeat(x.layout) and is_known(x):
            draft.add(spell(draft, "add_", call(x, 1)))
    if not step.mutates:
        draft.add(step._replace(result=draft.fresh("v"), guarded=False))


def _whole(draft: Draft) -> Traced:
    """A compiled function cannot go on after an error, so only a last step may raise."""
    ops = _swarm(draft)
    last: list[Step] = []
    try:
        for _ in range(draft.between(1 if draft.reach is NEAR else 4, _MAX_COMPILED_STEPS)):
            maybe_move_on(draft)
            moment = draw_step(draft, draft.pick(ops), invalid=False)
            if moment and moment.error:
                draft.body.pop()
                if moment.step and moment.step.mutates:  # it may have changed something first
                    break
        else:
            if draft.one_in(12):
                moment = draw_step(draft, draft.pick(ops), invalid=True)
                if moment and moment.error and moment.step:
                    last = [moment.step._replace(guarded=False)]
    except Undefined as undefined:
        last = [undefined.step]
    program = as_a_function(draft, last)
    return with_frills(draft, program, _record) if not last else Traced(program, _record(program))


def as_a_function(draft: Draft, last: list[Step], returning: bool = True) -> Program:
    """Of the steps that ran, and perhaps a `last` one that does not."""
    body = _steps([moment for moment in draft.body if not moment.error]) + last
    program = assemble(draft, body[:MAX_STEPS])
    return replace(program, returns=_returns(draft, program)) if returning and not last else program


def with_frills(draft: Draft, program: Program, run: Run) -> Traced:
    """Perhaps with more calls, and with idioms."""
    if program.params and draft.reach.calls == 3:
        program = called_three_times(draft, program, run) or program
    elif program.params and draft.one_in(5):
        program = called_twice(draft, program, run) or program
    return Traced(*with_idioms(draft, program, draft.vocabulary, MAX_STEPS, run))


def assemble(draft: Draft, body: list[Step]) -> Program:
    inputs = tuple(draft.inputs)
    return Program(tuple(_steps(draft.setup)), inputs, tuple(body), (), (inputs,))


def _steps(moments: list[Moment]) -> list[Step]:
    return [moment.step for moment in moments if moment.step]


def _swarm(draft: Draft) -> tuple[str, ...]:
    """The ops of one program. Most use only a few, so that those few meet each other often."""
    weighted, writes, views = weighted_ops(draft.vocabulary.ops)
    if draft.one_in(4):
        return weighted
    if draft.reach is not NEAR:
        return common_among(draft.vocabulary.ops)
    ops = [draft.pick(weighted) for _ in range(draft.between(2, 6))]
    if draft.one_in(3):  # a write, and an alias to see it through
        ops += [draft.pick(family) for family in (writes, views) if family]
    return tuple(ops)


@lru_cache(maxsize=8)
def weighted_ops(ops: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """Each as often as its weight: all of them, the writes, and the views."""
    weighted = tuple(op for op in ops for _ in range(WEIGHTS[op]))
    return weighted, *(
        tuple(op for op in weighted if family_of(op) is family)
        for family in (Family.WRITE, Family.VIEW)
    )


def maybe_aliased_inputs(draft: Draft) -> None:
    if draft.one_in(4):
        with suppress(Abandon):
            _aliased_inputs(draft)


def _aliased_inputs(draft: Draft) -> None:
    first = draft.shape()
    second = draft.pick((first, first[::-1], draft.shape()))
    layouts = [draw_layout(draft, first), draw_layout(draft, second)]
    base = draft.storage_for(layouts, draft.usual_dtype)
    for layout in layouts:
        draft.input_over(base, layout)


def _returns(draft: Draft, program: Program) -> tuple[str, ...]:
    """Returning everything would stop a compiler from optimising, and hide its bugs."""
    made = [name for step in program.body for name in step.results]
    names = [*program.params, *made]
    if not names:
        return ()
    if draft.one_in(6):
        return tuple(made or names)
    used = {name for step in program.body for name in step.operands}
    chosen = [name for name in made if name not in used and not draft.one_in(3)]
    if not chosen or draft.one_in(3):
        chosen.append(draft.pick(names))
    return tuple(dict.fromkeys(chosen))
