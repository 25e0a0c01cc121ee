"""Arguments for the ops that make up strides of their own."""

from stridecheck.reference_impl.layout import Layout, Shape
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
from stridecheck.strategies.patterns import draw_layout, draw_shape


def stretch(d: Draft, numel: int, count: int) -> list[int]:
    """`count` small factors that keep a tensor of `numel` elements small."""
    factors = []
    for _ in range(count):
        factor = d.pick((2, 1, 3, 1, 2, 3, 2, 1, 2, 3, 4, 1, 0))
        factors.append(factor if numel * factor <= d.reach.room else 1)
        numel *= factors[-1]
    return factors


def added_dims(d: Draft, x: Tensor) -> int:
    return min(d.pick((0, 1, 0, 1, 2)), max(d.reach.max_rank - x.ndim, 0))


def _expansion(d: Draft) -> tuple[Tensor, Shape]:
    x = d.tensor(where=lambda x: 1 in x.shape) if d.one_in(2) else d.tensor()
    sizes = (1,) * added_dims(d, x) + x.shape
    factors = iter(stretch(d, x.numel(), sizes.count(1)))
    shape = tuple([next(factors) if size == 1 else size for size in sizes])
    if d.invalid:
        fixed = [dim for dim in range(-x.ndim, 0) if x.shape[dim] != 1]
        if not fixed or d.one_in(4):
            return x, x.shape[1:]
        dim = d.pick(fixed) + len(shape)
        return x, (*shape[:dim], d.pick((shape[dim] + 1, 1)), *shape[dim + 1 :])
    return x, shape


@arguments("expand", weight=4)
@arguments("broadcast_to")
def expand(d: Draft) -> Call:
    x, shape = _expansion(d)
    if d.invalid and (not x.ndim or d.one_in(3)):
        shape = d.pick(((-1, *x.shape), changed(d, x.shape, -2)))
    elif len(shape) >= x.ndim and d.one_in(3):
        added = len(shape) - x.ndim
        kept = [-1 if new == old else new for new, old in zip(shape[added:], x.shape)]
        shape = (*shape[:added], *kept)
    return with_sizes(d, x, shape, "size")


@arguments("expand_as")
def expand_as(d: Draft) -> Call:
    x, shape = _expansion(d)
    return call(x, d.operand(shape, d.dtype()))


def _diagonal(d: Draft) -> tuple[Tensor, dict[str, int]]:
    if d.invalid and d.one_in(4):
        return d.tensor((0, 1)), {}
    x = d.tensor(WITH_DIMS[1:])
    dims = some_dims(d, x.ndim, 2)
    offset = d.pick((0, 1, -1, 0, 2, -2, x.shape[dims[1]], -x.shape[dims[0]] - 1))
    if d.invalid:
        dims = spoil_dims(d, dims, x.ndim)
    count = 3 if d.invalid else d.pick((0, 1, 3, 3))
    return x, dict(zip(("offset", "dim1", "dim2")[:count], (offset, *dims)))


@arguments("diagonal", weight=2)
def diagonal(d: Draft) -> Call:
    x, named = _diagonal(d)
    return call(x, *named.values())


@arguments("linalg.diagonal")
def linalg_diagonal(d: Draft) -> Call:
    x, named = _diagonal(d)
    return call(x, **named)


@arguments("unfold", weight=3)
def unfold(d: Draft) -> Call:
    x = d.tensor(range(d.reach.max_rank))
    dim = d.dim(x.ndim)
    length = x.shape[dim] if x.ndim else 1
    size = 0 if d.one_in(12) else min(d.pick((2, 1, 2, 3, length)), length)
    step = d.pick((1, 2, 3, size or 1, length + 1))
    if d.invalid:
        bad = ((dim, length + 1, step), (dim, -1, step), (dim, size, -d.below(2)))
        return call(x, *d.pick(((bad_dim(d, x.ndim), size, step), *bad)))
    return call(x, dim, size, step)


def layout_within(d: Draft, held: int, offset: int) -> Layout:
    """Any layout that fits from `offset` in a storage of `held` elements."""
    sizes, strides, _ = draw_layout(d, draw_shape(d))
    if offset >= held:
        return Layout(changed(d, sizes, 0), strides or (1,), offset)
    while (layout := Layout(sizes, strides, offset)).extent > held:
        _, dim = max(((size - 1) * strides[dim], dim) for dim, size in enumerate(sizes))
        if sizes[dim] > 2 or d.one_in(2):
            sizes = (*sizes[:dim], (sizes[dim] + 1) // 2, *sizes[dim + 1 :])
        else:
            strides = (*strides[:dim], strides[dim] // 2, *strides[dim + 1 :])
    return layout


def spoil_layout(d: Draft, layout: Layout) -> Layout:
    """A layout that is wrong whatever the storage."""
    sizes, strides, offset = layout
    backwards = Layout(sizes or (2,), changed(d, strides, -1), offset)
    return d.pick((backwards, Layout(sizes, (*strides, 1), offset), Layout(sizes, strides, -1)))


@arguments("as_strided", weight=4)
@arguments("as_strided_", weight=2)
def as_strided(d: Draft) -> Call:
    x = d.tensor()
    held = x.storage.nbytes() // x.dtype.itemsize
    moved = d.one_in(2)
    layout = layout_within(d, held, d.below(held // 2 + 1) if moved else x.layout.offset)
    if moved and layout.numel and d.one_in(4):  # up against the end of the storage
        layout = layout._replace(offset=layout.offset + held - layout.extent)
    if d.invalid:
        moved = True
        if layout.numel and d.one_in(2):
            layout = layout._replace(offset=layout.offset + held - layout.extent + 1)
        elif d.one_in(12):
            layout = Layout(changed(d, layout.sizes, -1), layout.strides or (1,), layout.offset)
        else:
            layout = spoil_layout(d, layout)
    return call(x, *layout[: 2 + moved])
