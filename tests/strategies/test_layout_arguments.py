from collections import Counter

from stridecheck.reference_impl.layout.reshape import CannotMerge
from stridecheck.reference_impl.registry import OPS
from stridecheck.strategies.arguments import GENERATORS, UNMODELLED
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.generate import generate
from stridecheck.strategies.vocabulary import Vocabulary


def test_every_op_has_a_generator_and_every_generator_an_op():
    assert GENERATORS.keys() - set(UNMODELLED) == OPS.keys()


def test_both_outcomes_of_viewing_a_non_contiguous_tensor_are_common():
    outcomes = Counter()
    for seed in range(400):
        _, trace = generate(seeded(str(seed)), Vocabulary(("view",)))
        for moment in trace.calls[0]:
            if moment.step and not moment.seen[moment.step.operands[0]].contiguous:
                outcomes[type(moment.error)] += 1
    assert outcomes[CannotMerge] > outcomes.total() / 10
    assert outcomes[type(None)] > outcomes.total() / 3
