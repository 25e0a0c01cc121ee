"""Broadcasting, and the layout of a result that is computed element by element."""

from collections.abc import Sequence

from stridecheck.reference_impl.layout.core import Layout, Shape, check_sizes, remembered
from stridecheck.reference_impl.layout.formats import fresh, is_contiguous_in, packed, stride_order
from stridecheck.reference_impl.memory_formats import MemoryFormat


def broadcast_shape(shapes: Sequence[Shape], refusal: type[Exception] = RuntimeError) -> Shape:
    """Align the shapes on the right. In each dimension the sizes must agree, or be 1."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result:
            extra = len(shape) - len(result)
            pairs = list(zip((1,) * extra + result, (1,) * -extra + shape))
            if any(1 != one != other != 1 for one, other in pairs):
                raise refusal(f"shapes {result} and {shape} do not broadcast together")
            result = check_sizes(tuple([other if one == 1 else one for one, other in pairs]))
    return result


@remembered
def stretched(layout: Layout, shape: Shape) -> Layout:
    """A layout broadcast to `shape`. Every new or stretched dimension has stride 0."""
    sizes, strides, offset = layout
    if sizes == shape:
        return layout
    added = len(shape) - len(sizes)
    kept = [stride * (size == to) for size, stride, to in zip(sizes, strides, shape[added:])]
    return Layout(shape, (0,) * added + tuple(kept), offset)


def result_layout(shape: Shape, operands: Sequence[Layout]) -> Layout:
    """Dense, with its dimensions in the order of the operands' strides; the first operand wins.

    Operands that all have the result's shape and agree on a dense layout take a short cut, which
    shows in the strides of size-1 dimensions and of empty tensors.
    """
    return _result_layout(shape, tuple(operands))


@remembered
def _result_layout(shape: Shape, operands: tuple[Layout, ...]) -> Layout:
    if all(layout.sizes == shape for layout in operands):
        for memory_format in (MemoryFormat.contiguous_format, MemoryFormat.channels_last):
            if all(is_contiguous_in(layout, memory_format) for layout in operands):
                return fresh(shape, memory_format)
        strides = operands[0].strides
        if operands[0].is_dense() and all(layout.strides == strides for layout in operands):
            return Layout(shape, strides)
    order = stride_order(shape, [stretched(layout, shape).strides for layout in operands])
    if order == sorted(order, reverse=True):
        return Layout.contiguous(shape)
    return packed(shape, order)
