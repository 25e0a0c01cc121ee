"""Generate whole programs."""

from contextlib import suppress

from reference_impl.program import Program
from reference_impl.program.trace import Moment, Trace
from strategies.arguments import GENERATORS, WEIGHTS
from strategies.choices import Choices
from strategies.draft import Abandon, Draft, Undefined, Vocabulary
from strategies.spelling import spell


def generate(choose: Choices, vocabulary: Vocabulary) -> tuple[Program, Trace]:
    draft = Draft(choose, vocabulary)
    ops = [op for op in vocabulary.ops for _ in range(WEIGHTS[op])]
    trace = Trace(draft.setup, [draft.body])
    try:
        for _ in range(draft.between(1, 10)):
            op = draft.pick(ops)
            draft.invalid = draft.one_in(10)
            with suppress(Abandon):
                draft.add(spell(draft, op, GENERATORS[op](draft)))
    except Undefined as undefined:
        trace.unspecified = (undefined.step, undefined.unspecified)
    body = [moment.step for moment in draft.body if moment.step]
    if trace.unspecified:
        body.append(trace.unspecified[0])
    else:
        draft.body.append(Moment(None, None, None, draft.recorder.see_all(draft.scope)))
    inputs = tuple(draft.inputs)
    setup = tuple(moment.step for moment in draft.setup if moment.step)
    return Program(setup, inputs, tuple(body), (), (inputs,)), trace
