"""Draw one step of an existing program afresh. Reduction uses it to refit a step to new inputs."""

from dataclasses import replace

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.beyond import Evaluate
from stridecheck.strategies.arguments import GENERATORS
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.draft import Abandon, Draft, Undefined
from stridecheck.strategies.generate import assemble, draw_step
from stridecheck.strategies.vocabulary import Vocabulary


def redraw(
    program: Program,
    at: int,
    op: str,
    refused: bool,
    choose: Choices,
    vocabulary: Vocabulary,
    evaluate: Evaluate,
) -> Program | None:
    """The program with body step `at` replaced by a step of `op` on the same first operand."""
    if op not in GENERATORS:
        return None
    program = program.renamed("old_{}".format)  # clear of the names that a draft makes up
    old = program.body[at]
    draft = Draft(choose, vocabulary, stepwise=False, evaluate=evaluate)
    try:
        for step in program.setup:
            draft.prepare(step)
        for param, name in zip(program.params, program.calls[0]):
            draft.adopt(param, draft.outer[name])
        for step in program.body[: at + 1]:
            if not draft.scope.keys() >= set(step.operands):  # the step that makes one was refused
                return None
            if step is not old:
                draft.add(step)
        draft.live = [draft.scope[name] for name in old.operands[:1]]
        moment = draw_step(draft, op, refused)
    except (Abandon, Undefined, BadInput):
        return None
    if moment is None or moment.step is None or len(draft.body) != at + 1:
        return None
    if bool(moment.error) != refused:
        return None
    new: Step = moment.step._replace(guarded=old.guarded)
    drawn = assemble(draft, [*program.body[:at], new, *program.body[at + 1 :]])
    # Later steps go on with the new results, or with the receiver if there are none.
    heirs = dict(zip(old.results, new.results or new.operands))
    return replace(
        drawn,
        params=program.params + drawn.params,
        returns=program.returns,
        calls=tuple(call + drawn.params for call in program.calls),
    ).renamed(lambda name: heirs.get(name, name))
