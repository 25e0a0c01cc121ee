"""Layouts that keep some of the elements: integers, slices, None and `...`."""

from typing import Any

from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout.core import Layout, replaced, wrap_dim
from stridecheck.reference_impl.layout.views import unsqueeze


def select(layout: Layout, dim: int, index: int) -> Layout:
    """Drop a dimension, and move the offset to `index` along it."""
    sizes, strides, offset = layout
    if not sizes:
        raise IndexError("a 0-d tensor has no dimension to index")
    dim = wrap_dim(dim, len(sizes))
    if not -sizes[dim] <= index < sizes[dim]:
        raise IndexError(f"index {index} is outside dimension {dim}, of size {sizes[dim]}")
    offset += index % sizes[dim] * strides[dim]
    return Layout(replaced(sizes, dim), replaced(strides, dim), offset)


def slice_dim(layout: Layout, dim: int, part: slice) -> Layout:
    """Bounds are clamped as for a list. The offset moves to the start, even if nothing is kept,
    and the stride is multiplied by the step, which must be positive."""
    sizes, strides, offset = layout
    if part.step is not None and part.step <= 0:
        raise ValueError(f"the step of a slice must be positive, not {part.step}")
    if not sizes:
        raise IndexError("a 0-d tensor has no dimension to slice")
    dim = wrap_dim(dim, len(sizes))
    kept = range(sizes[dim])[part]
    if (strides[dim] * kept.step | sizes[dim] + kept.step) >> 63:
        raise Unspecified(Why.MISHANDLED)  # PyTorch's arithmetic overflows
    return Layout(
        replaced(sizes, dim, len(kept)),
        replaced(strides, dim, strides[dim] * kept.step),
        offset + kept.start * strides[dim],
    )


def narrow(layout: Layout, dim: int, start: int, length: int) -> Layout:
    """A slice that is refused, not clamped, when it does not fit."""
    if not layout.sizes:
        raise RuntimeError("a 0-d tensor has no dimension to narrow")
    if length < 0:
        raise RuntimeError(f"cannot narrow to a negative length, {length}")
    size = layout.sizes[wrap_dim(dim, layout.rank)]
    if not -size <= start <= size:
        raise IndexError(f"start {start} is outside the range {-size} to {size}")
    if start < 0:
        start += size
    if start + length > size:
        raise RuntimeError(f"{length} elements from {start} do not fit in a size of {size}")
    return slice_dim(layout, dim, slice(start, start + length))


def basic_index(layout: Layout, index: Any) -> Layout:
    """Apply each item from the left: an integer selects, a slice slices, None unsqueezes, and
    `...` skips as many dimensions as the integers and slices leave over."""
    items = index if type(index) is tuple else (index,)
    spare = layout.rank - sum([item is not None and item is not ... for item in items])
    if spare < 0 and type(index) is tuple:
        raise IndexError(f"{layout.rank - spare} indices are too many for {layout.rank} dimensions")
    dim = 0
    for item in items:
        if type(item) is int:
            layout = select(layout, dim, item)
        elif type(item) is slice:
            layout = slice_dim(layout, dim, item)
            dim += 1
        elif item is None:
            layout = unsqueeze(layout, dim)
            dim += 1
        elif item is ...:
            dim += spare
        else:
            raise IndexError(f"a {type(item).__name__} cannot be used as an index")
    return layout
