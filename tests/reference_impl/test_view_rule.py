"""The view rule against its definition, with no torch: a view exists exactly when some strides
visit the same addresses in the same order."""

import pickle
from itertools import product
from math import prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.reshape import CannotMerge, view
from stridecheck.strategies.every_argument import shapes_holding


def visited(sizes, strides, offset):
    indices = product(*map(range, sizes))
    return [offset + sum(i * stride for i, stride in zip(index, strides)) for index in indices]


def some_strides_visit(addresses, shape):
    """There is one candidate: a stride is the distance to the next index along its dimension."""
    first = addresses[0]
    strides = [
        addresses[prod(shape[dim + 1 :])] - first if size > 1 else 0
        for dim, size in enumerate(shape)
    ]
    return visited(shape, strides, first) == addresses


def check(layout, shape):
    addresses = visited(*layout)
    try:
        viewed, refusal = view(layout, shape), None
    except CannotMerge as error:
        viewed, refusal = None, error
    if refusal is None:
        assert viewed.sizes == shape
        assert visited(*viewed) == addresses
    else:
        assert not some_strides_visit(addresses, shape)
        sizes, strides, _ = layout
        outer, inner = refusal.outer, refusal.inner
        assert sizes[outer] > 1 < sizes[inner]
        assert set(sizes[outer + 1 : inner]) <= {1}
        assert strides[outer] != sizes[inner] * strides[inner]
    return refusal is None


def test_every_small_layout():
    outcomes = {
        check(Layout(sizes, strides, 1), shape)
        for rank in range(4)
        for sizes in product(range(4), repeat=rank)
        for strides in product((0, 1, 2, 3, 6), repeat=rank)
        for shape in shapes_holding(prod(sizes), 3, 1)
    }
    assert outcomes == {True, False}


@st.composite
def layouts_and_shapes(draw):
    sizes = tuple(draw(st.lists(st.integers(1, 4), max_size=5)))
    strides, span = [], 1
    for size in sizes[::-1]:
        strides.insert(0, draw(st.just(span) | st.integers(0, 30)))
        span = strides[0] * size
    shape = draw(st.sampled_from(shapes_holding(prod(sizes), 3, 0)))
    return Layout(sizes, tuple(strides), draw(st.integers(0, 5))), shape


@settings(deadline=None, max_examples=200)
@given(layouts_and_shapes())
def test_larger_layouts(case):
    check(*case)


def test_a_refusal_shows_its_arithmetic_and_survives_pickling():
    with pytest.raises(CannotMerge) as caught:
        view(Layout((3, 1, 2), (1, 9, 3)), (-1,))
    refusal = pickle.loads(pickle.dumps(caught.value))
    assert (refusal.shape, refusal.outer, refusal.inner) == ((6,), 0, 2)
    assert "stride[0] is 1 and size[2] * stride[2] is 2 * 3 = 6" in str(refusal)
