"""What the far programs of a search reach, as statistics over fixed seeds."""

from collections import Counter
from math import prod

import pytest
from hypothesis import given, seed, settings

from stridecheck import layouts
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.conformance.programs.search.seeded import DEFAULT_EXAMPLES
from stridecheck.conformance.programs.search.sources import reach_at
from stridecheck.reference_impl.layout.classes import classify
from stridecheck.reference_impl.program.printer import to_python
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.strategies import reach
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.patterns import resized
from stridecheck.strategies.selection import choose_vocabulary


def cases(far, count, mode=None, **limits):
    vocabulary = choose_vocabulary(**limits)
    return [
        (mode or OpByOp()).generate(seeded(str(n)), vocabulary, False, far) for n in range(count)
    ]


def subjects(some):
    return [m.operands[0] for _, trace in some for m in trace.calls[0] if m.operands]


def test_large_programs_are_a_small_share_and_a_smaller_one_of_a_long_search():
    def share(indexes):
        counts = Counter(reach_at(index) for index in indexes)
        return (counts[reach.HUGE] + counts[reach.THOUSANDS]) / len(indexes)

    assert 0.04 < share(range(DEFAULT_EXAMPLES)) < 0.06
    assert 0.004 < share(range(100_000)) < 0.007


def test_huge_tensors_are_past_the_parallel_size_in_every_layout_and_short_to_write():
    some = cases(reach.HUGE, 12)
    huge = [x for x in subjects(some) if x.numel() > reach.PARALLEL]
    assert len(huge) > 0.7 * len(subjects(some))
    assert {"contiguous", "permuted", "gapped"} <= {c for x in huge for c in classify(x.layout)}
    assert max(len(to_python(program)) for program, _ in some) < 10_000


def test_rows_lie_on_both_sides_of_the_usual_widths():
    rows = {x.shape[-1] for x in subjects(cases(reach.LONG_ROWS, 60)) if x.ndim > 1}
    assert {127, 128, 129, 255, 256, 257, 511, 512, 513} <= rows


def test_every_high_rank_comes_up():
    assert {6, 7, 8} <= {x.ndim for x in subjects(cases(reach.HIGH_RANK, 10))}


@pytest.mark.parametrize(
    ("dtype", "past"), [("int64", 2**31), ("int64", 2**53), ("float64", 2**24)]
)
def test_wide_values_are_past_what_a_narrower_dtype_holds(dtype, past):
    wide = [x for x in subjects(cases(reach.WIDE, 20)) if x.dtype.name == dtype]
    assert any(abs(value or 0) > past for x in wide for value in x.elements())


def test_most_third_calls_have_a_size_that_neither_earlier_call_had():
    some = [program for program, _ in cases(reach.THREE_CALLS, 40, WholeProgram())]
    thrice = [(run_steps(p.setup), p.calls) for p in some if len(p.calls) == 3]
    shapes = [{tuple(outer[x].shape for x in call) for call in calls} for outer, calls in thrice]
    assert len(thrice) > 0.8 * len(some)
    assert sum(len(each) == 3 for each in shapes) > len(some) / 3


@pytest.mark.parametrize("far", [reach.THOUSANDS, reach.WIDE], ids=lambda far: far.name)
@pytest.mark.parametrize("dtype", ["bool", "float16", "complex64"])
def test_far_programs_keep_to_the_chosen_dtypes_and_ops(far, dtype):
    some = cases(far, 4, dtypes=[dtype], skip_ops=["as_strided"])
    assert {x.dtype.name for x in subjects(some)} == {dtype}
    assert all(step.op != "as_strided" for p, _ in some for step in p.setup + p.body)


@seed(0)
@settings(deadline=None, database=None)
@given(layouts(patterns=["contiguous", "permuted", "gapped", "offset", "broadcast"]))
def test_a_resized_layout_is_of_the_same_classes(layout):
    sizes = tuple(size + 3 if size > 1 else size for size in layout.sizes)
    assert resized(layout, layout.sizes) == layout or not prod(sizes)
    assert classify(resized(layout, sizes)) == classify(layout)
