import pytest
import torch
from hypothesis import find, given, settings

from stridecheck import Target, assert_conforms, strategies
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout.classes import classify

quick = settings(max_examples=40, deadline=None, database=None)
FORWARDS_WHERE = Target(library=torch, ops={"where": torch.where})


@quick
@given(strategies.shapes(min_rank=2, max_rank=3))
def test_shapes_keep_to_their_ranks(shape):
    assert len(shape) in (2, 3)


@quick
@given(strategies.layouts())
def test_a_layout_fits_a_storage_of_its_extent(layout):
    x = torch.arange(layout.extent).as_strided(*layout)
    assert x.flatten().tolist() == list(layout.addresses())


@pytest.mark.parametrize("pattern", ["permuted", "gapped", "offset", "broadcast", "overlapping"])
def test_each_pattern_gives_layouts_of_its_class(pattern):
    layouts = strategies.layouts((2, 3), patterns=[pattern])
    assert find(layouts, lambda layout: pattern in classify(layout), settings=quick).sizes == (2, 3)


@quick
@given(strategies.programs())
def test_programs_are_short_and_eager_conforms(program):
    assert len(program.body) <= 12
    assert_conforms(program)


def test_assert_conforms_can_fail():
    @quick
    @given(strategies.programs(ops=["expand"]))
    def check(program):
        assert_conforms(program, "demo:expand-is-repeat")

    with pytest.raises(AssertionError, match="expand"):
        check()


@quick
@given(strategies.programs(ops=["where"]))
def test_an_adapter_gets_where_in_one_order(program):
    assert_conforms(program, FORWARDS_WHERE)


def test_programs_have_only_ops_with_a_rule():
    with pytest.raises(BadInput, match="sort has no rule"):
        strategies.programs(ops=["t", "sort"])
