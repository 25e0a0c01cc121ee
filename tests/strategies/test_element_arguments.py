from collections import Counter

import pytest

from reference_impl.dtypes import DTYPES
from reference_impl.layout.classes import LAYOUT_CLASSES, classify
from strategies.arguments import GENERATORS
from strategies.choices import seeded
from strategies.draft import Vocabulary
from strategies.generate import generate

ELEMENT_OPS = tuple(op for op, draw in GENERATORS.items() if ".elements." in draw.__module__)


def traces(vocabulary, count):
    return [generate(seeded(str(seed)), vocabulary)[1] for seed in range(count)]


def test_most_steps_succeed_and_few_are_unspecified():
    outcomes = Counter()
    for trace in traces(Vocabulary(ELEMENT_OPS), 1000):
        outcomes["unspecified"] += bool(trace.unspecified)
        outcomes.update("raised" if m.error else "ran" for m in trace.calls[0] if m.step)
    assert outcomes["unspecified"] < outcomes.total() / 100
    assert outcomes.total() / 20 < outcomes["raised"] < outcomes.total() / 6


@pytest.mark.parametrize("op", ["copy_", "add_", "abs_", "setitem"])
def test_writes_reach_every_layout_that_accepts_them(op):
    seen = {
        name
        for trace in traces(Vocabulary((op,)), 200)
        for moment in trace.calls[0]
        if moment.step and moment.step.op == op and not moment.error
        for name in classify(moment.layout)
    }
    assert seen >= set(LAYOUT_CLASSES) - {"broadcast"}


@pytest.mark.parametrize("names", [("float32",), ("complex64",), ("bool", "int32", "float16")])
def test_only_the_chosen_dtypes_appear(names):
    vocabulary = Vocabulary(ELEMENT_OPS, tuple(DTYPES[name] for name in names))
    seen = {
        sight.shown.dtype
        for trace in traces(vocabulary, 300)
        for moment in trace.calls[0]
        for sight in moment.sights
        if sight.storage
    }
    assert seen == set(names)
