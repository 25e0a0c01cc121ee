"""Generate programs in which an op that has no rule meets views and writes."""

from contextlib import suppress

from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.beyond import Evaluate, Judge
from stridecheck.reference_impl.program.trace import Trace, Traced, record
from stridecheck.strategies.arguments import GENERATORS, GRADIENT
from stridecheck.strategies.arguments.unmodelled.subjects import FLOATS
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.draft import Abandon, Draft, Undefined
from stridecheck.strategies.generate import (
    as_a_function,
    concluded,
    draw_step,
    maybe_aliased_inputs,
    maybe_move_on,
    weighted_ops,
    with_frills,
)
from stridecheck.strategies.gradients import with_backward
from stridecheck.strategies.idioms import finishes
from stridecheck.strategies.reach import NEAR, Reach, common_among
from stridecheck.strategies.vocabulary import Vocabulary

_BACKWARD = 6  # one program in this many is given a backward pass, if autograd allows one


def generate_mixed(
    choose: Choices,
    vocabulary: Vocabulary,
    whole: bool,
    judge: Judge,
    evaluate: Evaluate,
    reach: Reach,
) -> Program | Traced:
    """With its trace, if drawing it has left one. `evaluate` is for the steps as they are drawn."""

    def run(program: Program) -> Trace:
        return record(program, stepwise=False, evaluate=judge(program.has_gradients))

    draft = Draft(choose, vocabulary, not whole, evaluate, reach)
    with suppress(Abandon):
        draft.usual_dtype = draft.usual_dtype if draft.one_in(4) else draft.dtype(FLOATS)
    maybe_aliased_inputs(draft)
    last: list[Step] = []
    try:
        _draw_steps(draft)
    except Undefined as undefined:
        last = [undefined.step]
    program = as_a_function(draft, last, returning=whole)
    asked = vocabulary.unmodelled == (GRADIENT,)
    if GRADIENT in vocabulary.unmodelled and (asked or draft.one_in(_BACKWARD)):
        with suppress(Abandon):
            longer = with_backward(draft, program, whole)
            if finishes(longer, run(longer)):
                return longer
    if whole:
        return program if last else with_frills(draft, program, run).program
    as_drawn = not last and len(program.body) == len(draft.body)
    return concluded(draft) if as_drawn else program


def _draw_steps(draft: Draft) -> None:
    """Some steps with rules, one without, and some more of either kind."""
    vocabulary = draft.vocabulary
    others = tuple(op for op in vocabulary.unmodelled if op != GRADIENT)
    ruled = vocabulary.ops
    if not ruled and not others:  # only gradients were asked for, and any op may have one
        ruled = tuple(op for op in GENERATORS if op in vocabulary.offered)
    kinds = [ops for ops in weighted_ops(ruled) if ops]
    unruled = weighted_ops(others)[0]
    before = [draft.pick(kinds) for _ in range(draft.below(3) * bool(kinds))]
    after = [draft.pick([*kinds, unruled]) for _ in range(draft.below(3))]
    if draft.reach is not NEAR:
        unruled = common_among(others)
        after += [unruled] * 3
    for ops in filter(None, (*before, unruled, *after)):
        maybe_move_on(draft)
        moment = draw_step(draft, draft.pick(ops), invalid=False)
        if moment and moment.error and moment.step and moment.step.mutates:
            return  # it may have changed something first
