"""Arguments for the ops that change the shape and keep the order of the elements."""

from math import isqrt

from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.reshape import runs
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.common import (
    WITH_DIMS,
    bad_dim,
    changed,
    some_dims,
    spoil_dims,
    with_sizes,
)
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import draw_shape


def _divisors(numel: int) -> list[int]:
    """But for 1 and itself."""
    low = [size for size in range(2, isqrt(numel) + 1) if numel % size == 0]
    return sorted({*low, *(numel // size for size in low)})


def _factors(d: Draft, numel: int, count: int) -> list[int]:
    """`count` sizes whose product is `numel`."""
    if not numel:
        return list(changed(d, [d.below(4) for _ in range(count)], 0))
    sizes = []
    for _ in range(count - 1):
        sizes.append(d.pick(_divisors(numel) or [1, numel]))
        numel //= sizes[-1]
    return [*sizes, numel]


def _with_ones(d: Draft, sizes: list[int]) -> Shape:
    while len(sizes) < d.reach.max_rank and d.one_in(5):
        sizes.insert(d.below(len(sizes) + 1), 1)
    return tuple(sizes)


def _any_shape(d: Draft, layout: Layout) -> Shape:
    """The right number of elements, whatever the strides."""
    if d.one_in(10):
        return layout.sizes
    numel = layout.numel
    return _with_ones(
        d, [] if numel == 1 else _factors(d, numel, d.between(1, d.reach.max_rank - 2))
    )


def _viewable_shape(d: Draft, layout: Layout) -> Shape:
    """A shape that divides each run of evenly spaced elements."""
    if layout.is_contiguous():
        return _any_shape(d, layout)
    lengths = [length for _, length, _ in runs(layout) if length != 1]
    sizes: list[int] = []
    for done, length in enumerate(lengths):
        room = max(d.reach.max_rank - len(sizes) - (len(lengths) - done - 1), 1)
        sizes += _factors(d, length, 1 + d.below(min(room, 2)))
    return _with_ones(d, sizes)


def _inferred(d: Draft, shape: Shape) -> Shape:
    """Sometimes with -1 for a size that can be worked out."""
    if shape and d.one_in(2):
        asked = changed(d, shape, -1)
        return shape if 0 in asked else asked
    return shape


def _impossible_shape(d: Draft, numel: int) -> Shape:
    shape = tuple(_factors(d, numel, d.between(1, 2)))
    return d.pick(
        (
            (numel + 1,),
            (*shape, 2) if numel else (),
            (-1, numel + 1) if numel else (-1, 0),
            (-1, *shape[1:], -1),
            changed(d, shape, -2),
            (0, -1),
        )
    )


def _scattered(d: Draft) -> Tensor:
    """Often a tensor whose strides decide whether a view exists."""
    if d.one_in(2):
        return d.tensor(WITH_DIMS[1:], where=lambda x: not x.layout.is_contiguous())
    return d.tensor()


def _as_dtype(d: Draft) -> Call:
    x = d.tensor(where=lambda x: d.invalid or not (x.conj_bit or x.neg_bit))
    sizes, strides, offset = x.layout
    width = x.dtype.itemsize
    counts = (sizes[-1], offset, *strides[:-1]) if strides[-1:] == (1,) else None

    def fits(other: int) -> bool:
        return other == width if counts is None else all(n * width % other == 0 for n in counts)

    dtypes = [dtype for dtype in d.vocabulary.dtypes if fits(dtype.itemsize) != d.invalid]
    dtype = d.pick(dtypes or d.vocabulary.dtypes)
    return call(x, dtype=dtype) if d.one_in(8) else call(x, dtype)


@arguments("view", weight=6)
def view(d: Draft) -> Call:
    if d.one_in(7):
        return _as_dtype(d)
    x = _scattered(d)
    if d.invalid and (len(runs(x.layout)) == 1 or d.one_in(3)):
        return with_sizes(d, x, _impossible_shape(d, x.numel()), "size")
    # Some shapes ignore the strides even in a valid step, so that refusal by them is common.
    shape = (_any_shape if d.invalid or d.one_in(4) else _viewable_shape)(d, x.layout)
    return with_sizes(d, x, _inferred(d, shape), "size")


@arguments("reshape", weight=5)
def reshape(d: Draft) -> Call:
    x = _scattered(d)
    if d.invalid:
        return with_sizes(d, x, _impossible_shape(d, x.numel()), "shape")
    shape = d.pick((_any_shape, _any_shape, _viewable_shape))(d, x.layout)
    return with_sizes(d, x, _inferred(d, shape), "shape")


@arguments("view_as", "reshape_as")
def shaped_as(d: Draft) -> Call:
    x = _scattered(d)
    if d.invalid and d.one_in(2):
        return call(x, d.operand(draw_shape(d), x.dtype))
    shape = (_any_shape if d.invalid or d.one_in(4) else _viewable_shape)(d, x.layout)
    return call(x, d.operand(shape, d.dtype()))


@arguments("flatten", weight=2)
def flatten(d: Draft) -> Call:
    x = _scattered(d)
    count = x.ndim or 1
    start, end = sorted((d.below(count), count - 1 - d.below(count)))
    if d.invalid:
        return call(x, *d.pick(((bad_dim(d, count),), (0, bad_dim(d, count)), (-1, -2))))
    return call(x, *(d.signed(start, count), d.signed(end, count))[: d.below(3)])


@arguments("unflatten", weight=3)
def unflatten(d: Draft) -> Call:
    x = d.tensor() if d.invalid else d.tensor(WITH_DIMS)
    dim = d.dim(x.ndim)
    size = x.shape[dim] if x.ndim else 1
    if d.invalid:
        if d.one_in(3):
            return call(x, bad_dim(d, x.ndim), (size,))
        return call(x, dim, () if d.one_in(5) else _impossible_shape(d, size))
    return call(x, dim, _inferred(d, tuple(_factors(d, size, d.pick((2, 1, 2, 3))))))


@arguments("unsqueeze", weight=2)
@arguments("unsqueeze_", weight=4)
def unsqueeze(d: Draft) -> Call:
    x = d.tensor()
    return call(x, (bad_dim(d, x.ndim + 1) if d.invalid else d.dim(x.ndim + 1)))


@arguments("squeeze", weight=3)
@arguments("squeeze_", weight=2)
def squeeze(d: Draft) -> Call:
    x = d.tensor() if d.one_in(4) else d.tensor(where=lambda x: 1 in x.shape)
    way = d.below(3)
    if way == 2:
        dims = some_dims(d, x.ndim, d.below(x.ndim + 2))
        return with_sizes(d, x, spoil_dims(d, dims, x.ndim) if d.invalid else dims, "dim")
    if d.invalid:
        return call(x, bad_dim(d, x.ndim))
    if way == 0:
        return call(x)
    units = [dim for dim, size in enumerate(x.shape) if size == 1]
    dim = d.signed(d.pick(units), x.ndim) if units and not d.one_in(4) else d.dim(x.ndim)
    return call(x, dim=dim) if d.one_in(4) else call(x, dim)
