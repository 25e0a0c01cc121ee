"""What the generator promises, as statistics over fixed seeds."""

from collections import Counter
from functools import cache

import pytest

from stridecheck.reference_impl.layout.classes import LAYOUT_CLASSES, classify
from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.generate import MAX_STEPS, generate
from stridecheck.strategies.selection import choose_vocabulary


def cases(count, whole=False, **limits):
    vocabulary = choose_vocabulary(**limits)
    return [generate(seeded(str(seed)), vocabulary, whole) for seed in range(count)]


@cache
def usual():
    return cases(800)


def moments(some):
    return [moment for _, trace in some for moment in trace.calls[0] if moment.step]


def test_bodies_have_every_length_up_to_the_limit():
    assert {len(program.body) for program, _ in usual()} - {0} == set(range(1, MAX_STEPS + 1))


def test_about_one_step_in_ten_raises_and_few_are_unspecified():
    steps = moments(usual())
    assert 0.08 < sum(moment.error is not None for moment in steps) / len(steps) < 0.125
    assert sum(trace.unspecified is not None for _, trace in usual()) < len(steps) / 200


def test_no_class_of_layout_is_rare_or_dominant():
    layouts = [moment.operands[0].layout for moment in moments(usual()) if moment.operands]
    counts = Counter(name for layout in layouts for name in classify(layout))
    counts["long"] = sum(max(layout.sizes, default=0) > 16 for layout in layouts)
    shares = {name: counts[name] / len(layouts) for name in (*LAYOUT_CLASSES, "long")}
    assert {name: share for name, share in shares.items() if not 0.03 < share < 0.5} == {}


def test_a_whole_program_seldom_raises_and_only_on_its_last_step():
    some = cases(600, whole=True)
    raising = [case for case in some if any(moment.error for moment in moments([case]))]
    assert 0 < len(raising) <= len(some) / 10
    for program, trace in raising:
        assert [m.error is not None for m in trace.calls[0]].index(True) == len(program.body) - 1


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    "dtypes", [["float32"], ["int64"], ["bool"], ["complex64"], ["uint8", "float16", "complex128"]]
)
def test_only_the_chosen_dtypes_appear(dtypes, whole):
    seen = Counter()
    for _, trace in cases(300, whole, dtypes=dtypes):
        for moment in [*trace.setup, *(moment for call in trace.calls for moment in call)]:
            op = moment.step.op if moment.step else ""
            seen.update((op, x.dtype.name) for x in moment.operands)
            seen.update((op, x.dtype) for x in moment.tensors.values())
    assert {(op, dtype) for op, dtype in seen if dtype not in dtypes} == set()


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    "skipped", [["as_strided", "conj", "add_"], ["view", "getitem", "transpose", "clone", "arange"]]
)
def test_skipped_ops_appear_nowhere(skipped, whole):
    programs = [program for program, _ in cases(200, whole, skip_ops=skipped)]
    used = {step.op for program in programs for step in program.setup + program.body}
    assert len(used) > len(OPS) / 2
    assert not used & set(skipped)


NEEDS_A_DIMENSION = """cat slice_scatter select_scatter diagonal_scatter unflatten select narrow
    unbind split split_with_sizes chunk tensor_split hsplit vsplit dsplit diagonal linalg.diagonal
    view_as_complex slice"""
REFUSES_A_BROADCAST = "add_ sub_ mul_ floor_divide_ abs_ clamp_ copy_"
NEVER_RAISES = "equal is_contiguous ravel T detach alias conj real resolve_conj resolve_neg"


@pytest.mark.parametrize("op", OPS)
def test_an_op_runs_on_every_layout_that_it_accepts_and_raises_if_it_can(op):
    view = op.removesuffix("_copy")
    wanted = set() if OPS[op].family is Family.CREATE else set(LAYOUT_CLASSES)
    wanted -= {"0-d"} if view in NEEDS_A_DIMENSION.split() else set()
    wanted -= {"broadcast"} if op in REFUSES_A_BROADCAST.split() else set()
    wanted |= set() if view in NEVER_RAISES.split() else {"raises"}
    vocabulary = choose_vocabulary([op])
    for seed in range(500):
        for step, error, operands, _ in moments([generate(seeded(str(seed)), vocabulary)]):
            if step.op == op and (error or operands):
                wanted -= {"raises"} if error else set(classify(operands[0].layout))
        if not wanted:
            break
    assert wanted == set()
