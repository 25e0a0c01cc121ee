"""What can be told cheaply about elements that share memory.

PyTorch refuses a write only where one of these quick tests proves an overlap. It lets the rest
through, whether they overlap or not.
"""

from enum import Enum, auto

from stridecheck.reference_impl.layout.core import Layout, remembered


class Overlap(Enum):
    UNPROVEN = auto()
    FULL = auto()
    PARTIAL = auto()


def is_broadcast(layout: Layout) -> bool:
    """Whether a dimension longer than 1 has stride 0: the only self-overlap that is noticed."""
    sizes, strides, _ = layout
    if 0 not in strides or 0 in sizes:
        return False
    return any(stride == 0 and size > 1 for size, stride in zip(sizes, strides))


@remembered
def may_repeat(layout: Layout) -> bool:
    """False if each stride steps past all the smaller ones, so that no address comes twice."""
    reach = 0
    for stride, size in sorted(zip(layout.strides, layout.sizes)):
        if size > 1:
            if stride <= reach:
                return True
            reach += (size - 1) * stride
    return False


def between(one: Layout, one_itemsize: int, other: Layout, other_itemsize: int) -> Overlap:
    """Two layouts of one storage are compared only if both are dense, as ranges of bytes.

    The overlap is full if the ranges and the strides are the same, even those of size-1 dimensions.
    """
    if not (one.numel and other.numel and one.is_dense() and other.is_dense()):
        return Overlap.UNPROVEN
    start, end = one.offset * one_itemsize, one.extent * one_itemsize
    other_start, other_end = other.offset * other_itemsize, other.extent * other_itemsize
    if (start, end, one.strides) == (other_start, other_end, other.strides):
        return Overlap.FULL
    return Overlap.PARTIAL if start < other_end and other_start < end else Overlap.UNPROVEN
