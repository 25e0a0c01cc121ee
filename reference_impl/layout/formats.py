"""Memory formats, and the layouts that copies are given."""

from collections.abc import Sequence

from stridecheck.reference_impl.layout.core import Layout, Shape
from stridecheck.reference_impl.memory_formats import MemoryFormat

# The dimensions, innermost first. Each of these formats is for tensors of one rank.
_CHANNELS_LAST = {
    MemoryFormat.channels_last: (1, 3, 2, 0),
    MemoryFormat.channels_last_3d: (1, 4, 3, 2, 0),
}


def packed(sizes: Shape, order: Sequence[int]) -> Layout:
    """No gaps, with the dimensions nested in `order`, innermost first. A 0 zeroes later strides."""
    strides = [0] * len(sizes)
    stride = 1
    for dim in order:
        strides[dim] = stride
        stride *= sizes[dim]
    return Layout(sizes, tuple(strides))


def fresh(sizes: Shape, memory_format: MemoryFormat) -> Layout:
    """The layout of a new tensor in a format."""
    if memory_format is MemoryFormat.contiguous_format:
        return Layout.contiguous(sizes)
    if memory_format is MemoryFormat.preserve_format:
        raise RuntimeError("preserve_format needs a tensor whose layout it can follow")
    if memory_format not in _CHANNELS_LAST:
        raise TypeError(f"expected a memory format, not {type(memory_format).__name__}")
    order = _CHANNELS_LAST[memory_format]
    if len(order) != len(sizes):
        raise RuntimeError(f"{memory_format.name} needs {len(order)} dimensions, not {len(sizes)}")
    return packed(sizes, order)


def like(layout: Layout, memory_format: MemoryFormat | None = None) -> Layout:
    """The layout of a copy. By default a dense layout keeps its very strides, and any other is
    packed with its dimensions in the same order."""
    sizes, strides, _ = layout
    if memory_format is not None and memory_format is not MemoryFormat.preserve_format:
        return fresh(sizes, memory_format)
    if layout.is_dense():
        return Layout(sizes, strides)
    return packed(sizes, stride_order(sizes, [strides]))


def stride_order(sizes: Shape, operands: Sequence[Shape]) -> list[int]:
    """The dimensions, innermost first, going by the strides of each operand in turn.

    A stride of 0 has no say, so the comparison is not a total order and the way of sorting shows:
    an insertion sort from row-major, which steps over the pairs that it cannot decide.
    """

    def is_outside(one: int, other: int) -> bool | None:
        for strides in operands:
            if strides[one] and strides[other]:
                if strides[one] != strides[other]:
                    return strides[one] > strides[other]
                if sizes[one] > sizes[other]:
                    return True
        return None

    order = list(range(len(sizes) - 1, -1, -1))
    for start in range(1, len(order)):
        at = start
        for earlier in range(start - 1, -1, -1):
            outside = is_outside(order[earlier], order[at])
            if outside:
                order[earlier], order[at] = order[at], order[earlier]
                at = earlier
            elif outside is not None:
                break
    return order


def is_contiguous_in(layout: Layout, memory_format: MemoryFormat) -> bool:
    """Whether each dimension not of size 1 has the stride that the format would give it.

    Every empty tensor is contiguous in the row-major sense, but not in the channels-last sense.
    """
    order = _CHANNELS_LAST.get(memory_format)
    if order is None:
        return layout.is_contiguous()
    if len(order) != layout.rank:
        return False
    sizes, strides, _ = layout
    wanted = packed(sizes, order).strides
    return all(size == 1 or have == want for size, have, want in zip(sizes, strides, wanted))


def suggested(layout: Layout) -> MemoryFormat:
    """The format that a layout resembles: channels-last if its dimensions nest in that order,
    with or without gaps, and row-major otherwise."""
    for memory_format, order in _CHANNELS_LAST.items():
        if len(order) == layout.rank and _nests(layout, order):
            return memory_format
    return MemoryFormat.contiguous_format


def _nests(layout: Layout, order: Shape) -> bool:
    sizes, strides, _ = layout
    if 0 in sizes or strides[1] == 0:
        return False
    reach = 0
    for dim in order[:-1]:
        if strides[dim] < reach:
            return False
        reach = strides[dim] * sizes[dim]
    # When one sample is a single element, either format fits, and row-major wins.
    return strides[0] >= reach != strides[1]
