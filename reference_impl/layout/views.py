"""Layouts that reorder, add, drop, repeat or combine dimensions."""

from collections.abc import Sequence

from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout.core import (
    Layout,
    Shape,
    check_sizes,
    replaced,
    wrap_dim,
    wrap_dims,
)


def _keep(layout: Layout, dims: Sequence[int]) -> Layout:
    sizes, strides, offset = layout
    return Layout(tuple([sizes[d] for d in dims]), tuple([strides[d] for d in dims]), offset)


def permute(layout: Layout, dims: Shape) -> Layout:
    """New dimension i is old dimension dims[i]."""
    if len(dims) != layout.rank:
        raise RuntimeError(f"the order {dims} does not name each of {layout.rank} dimensions")
    return _keep(layout, wrap_dims(dims, layout.rank))


def transpose(layout: Layout, dim0: int, dim1: int) -> Layout:
    """Swap two sizes, and their strides."""
    rank = layout.rank
    dim0, dim1 = wrap_dim(dim0, rank), wrap_dim(dim1, rank)
    if dim0 == dim1:
        return layout
    order = list(range(rank))
    order[dim0], order[dim1] = dim1, dim0
    return _keep(layout, order)


def t(layout: Layout) -> Layout:
    """Transpose a matrix, and leave a vector or a number as it is."""
    if layout.rank > 2:
        raise RuntimeError(f"t takes at most 2 dimensions, not {layout.rank}")
    return transpose(layout, 0, -1)


def movedim(layout: Layout, source: Shape, destination: Shape) -> Layout:
    """Put each source dimension at its destination. The rest keep their order."""
    if len(source) != len(destination):
        raise RuntimeError(f"{len(source)} dimensions cannot move to {len(destination)} places")
    rank = layout.rank
    moves = sorted(
        (wrap_dim(to, rank), wrap_dim(dim, rank)) for to, dim in zip(destination, source)
    )
    moved = wrap_dims(source, rank)
    wrap_dims(destination, rank)
    if not rank:
        return layout
    order = [dim for dim in range(rank) if dim not in moved]
    for to, dim in moves:
        order.insert(to, dim)
    return _keep(layout, order)


def squeeze(layout: Layout, dims: Shape | None) -> Layout:
    """Drop those of `dims` (by default, all) that have size 1."""
    named = range(layout.rank) if dims is None else wrap_dims(dims, layout.rank)
    return _keep(layout, [d for d, size in enumerate(layout.sizes) if size != 1 or d not in named])


def unsqueeze(layout: Layout, dim: int) -> Layout:
    """Insert a dimension of size 1. Its stride spans the next dimension, or is 1 at the end."""
    sizes, strides, offset = layout
    dim = wrap_dim(dim, len(sizes) + 1)
    stride = sizes[dim] * strides[dim] if dim < len(sizes) else 1
    return Layout((*sizes[:dim], 1, *sizes[dim:]), (*strides[:dim], stride, *strides[dim:]), offset)


def expand(layout: Layout, sizes: Shape) -> Layout:
    """Stretch dimensions of size 1 with a stride of 0. A size of -1 keeps a dimension as it is.

    New dimensions go in front. One that stays at size 1 gets the stride that `unsqueeze` would
    give it, except on a 0-d tensor, where every stride is 0.
    """
    if sizes == layout.sizes:
        return layout
    added = len(sizes) - layout.rank
    if added < 0:
        raise RuntimeError(f"shape {layout.sizes} cannot expand to fewer dimensions: {sizes}")
    new_sizes, new_strides = list(sizes), [0] * len(sizes)
    for dim in range(len(sizes) - 1, -1, -1) if layout.sizes else ():
        if dim >= added:
            size, stride = layout.sizes[dim - added], layout.strides[dim - added]
        elif sizes[dim] == -1:
            raise RuntimeError(f"new dimension {dim} of {sizes} has no size for -1 to keep")
        else:
            size, stride = 1, new_sizes[dim + 1] * new_strides[dim + 1]
        if sizes[dim] in (size, -1):
            new_sizes[dim], new_strides[dim] = size, stride
        elif size != 1:
            raise RuntimeError(
                f"shape {layout.sizes} cannot expand to {sizes}: "
                f"only a size of 1 can stretch, not {size}"
            )
    return strided(tuple(new_sizes), tuple(new_strides), layout.offset)


def strided(sizes: Shape, strides: Shape, offset: int) -> Layout:
    """A layout given outright: one stride for each size, and nothing negative."""
    if len(sizes) != len(strides):
        raise RuntimeError(f"shape {sizes} needs {len(sizes)} strides, not {len(strides)}")
    if strides and min(strides) < 0:
        raise RuntimeError(f"strides {strides} include a negative one")
    if offset < 0:
        raise RuntimeError(f"storage offset {offset} is negative")
    if 0 in sizes and min(sizes) < 0:
        raise Unspecified(Why.MISHANDLED)
    return Layout(check_sizes(sizes), strides, offset)


def with_default_strides(sizes: Shape, strides: Shape, offset: int) -> Layout:
    """To `empty_strided` and `set_`, a negative stride means one that spans the next dimension."""
    if len(sizes) == len(strides):
        span = 1
        for dim in range(len(sizes) - 1, -1, -1):
            if strides[dim] < 0:
                strides = replaced(strides, dim, span)
            span = strides[dim] * max(sizes[dim], 1)
    return strided(sizes, strides, offset)


def check_forward(sizes: Shape, strides: Shape) -> None:
    """They then size the storage by the strides as given, so only an unused one may be negative."""
    if 0 not in sizes and any(stride < 0 < size - 1 for size, stride in zip(sizes, strides)):
        raise RuntimeError(f"strides {strides} step backwards through shape {sizes}")


def diagonal(layout: Layout, offset: int, dim1: int, dim2: int) -> Layout:
    """Replace two dimensions by a last one that steps along both, so its stride is their sum.

    A positive `offset` starts further along `dim2`, and a negative one further along `dim1`.
    An empty diagonal leaves the storage offset alone.
    """
    sizes, strides, start = layout
    dim1, dim2 = wrap_dims((dim1, dim2), len(sizes))
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(sizes[dim1] - row, sizes[dim2] - column), 0)
    if length:
        start += row * strides[dim1] + column * strides[dim2]
    rest = _keep(layout, [dim for dim in range(len(sizes)) if dim not in (dim1, dim2)])
    return Layout((*rest.sizes, length), (*rest.strides, strides[dim1] + strides[dim2]), start)


def unfold(layout: Layout, dim: int, size: int, step: int) -> Layout:
    """Windows of `size` elements, `step` apart. `dim` counts them; a new last one walks each."""
    sizes, strides, offset = layout
    dim = wrap_dim(dim, len(sizes))
    length = sizes[dim] if sizes else 1
    if not 0 <= size <= length:
        raise RuntimeError(f"a window of {size} does not fit in a dimension of size {length}")
    if step <= 0:
        raise RuntimeError(f"the step between windows must be positive, not {step}")
    if not sizes:
        return Layout((size,), (1,), offset)
    return Layout(
        (*replaced(sizes, dim, (length - size) // step + 1), size),
        (*replaced(strides, dim, strides[dim] * step), strides[dim]),
        offset,
    )
