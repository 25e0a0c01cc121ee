"""Drawing a step among tensors whose elements nobody knows."""

import pytest

from stridecheck.reference_impl.dtypes import bool_, float32, int64
from stridecheck.reference_impl.program import Const, Step
from stridecheck.reference_impl.registry import Form
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.draft import Draft, Undefined
from stridecheck.strategies.generate import draw_step
from stridecheck.strategies.selection import choose_vocabulary

VOCABULARY = choose_vocabulary()


def uninitialised(seed):
    draft = Draft(seeded(str(seed)), VOCABULARY)
    for dtype in (bool_, int64, float32):
        for shape in ((), (2,), (2, 2)):
            kwargs = (("dtype", Const(dtype.name)),)
            draft.add(Step("empty", Form.FUNCTION, (shape,), kwargs).named(draft.fresh("v")))
    return draft


@pytest.mark.parametrize(("ops", "seeds"), [(["setitem"], 300), (VOCABULARY.ops, 1500)])
def test_a_step_is_drawn_or_given_up_and_the_search_goes_on(ops, seeds):
    drawn = 0
    for seed in range(seeds):
        try:
            drawn += bool(draw_step(uninitialised(seed), ops[seed % len(ops)], invalid=False))
        except Undefined:
            drawn += 1
    assert drawn > 0.8 * seeds
