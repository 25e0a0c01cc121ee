"""Arguments for the in-place layout changes that have no view of the same name."""

from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.common import formattable, memory_format, with_sizes
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.windows import layout_within, spoil_layout
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import draw_layout, draw_shape


@arguments("detach_")
def detach_(d: Draft) -> Call:
    if d.invalid:
        return call(d.tensor(where=lambda x: x.is_view))
    return call(
        d.tensor(where=lambda x: not x.is_view, otherwise=lambda: d.derive("detach", d.tensor()))
    )


def _room(x: Tensor) -> int:
    return x.storage.nbytes() // x.dtype.itemsize - x.layout.offset


def _new_shape(d: Draft, x: Tensor) -> tuple[int, ...]:
    """Mostly one that fits, since what a storage gains is uninitialised."""
    if d.one_in(6):
        return x.shape
    sizes = list(draw_shape(d))
    if not d.one_in(4):
        while Layout.contiguous(tuple(sizes)).numel > max(_room(x), 1):
            sizes[sizes.index(max(sizes))] //= 2
    return tuple(sizes)


@arguments("resize_", weight=2)
def resize_(d: Draft) -> Call:
    x = formattable(d)
    shape = _new_shape(d, x)
    args, kwargs, _ = with_sizes(d, x, shape, "size")
    if d.invalid and d.one_in(3):
        return call(*args, **kwargs, memory_format=MemoryFormat.preserve_format)
    return call(*args, **kwargs, **memory_format(d, len(shape), preserve=False))


@arguments("resize_as_")
def resize_as_(d: Draft) -> Call:
    x = formattable(d)
    template = d.operand(_new_shape(d, x), d.dtype())
    return call(x, template, **memory_format(d, template.ndim))


@arguments("set_", weight=2)
def set_(d: Draft) -> Call:
    x = d.tensor()
    way = d.pick(("tensor", "layout", "tensor", "layout", "layout", "nothing"))
    if way == "nothing" and not d.invalid:
        return call(x)
    if way != "layout":
        dtypes = [dtype for dtype in d.vocabulary.dtypes if (dtype is x.dtype) != d.invalid]
        return call(x, d.tensor(dtypes=dtypes, where=lambda other: other is not x or d.one_in(8)))
    if d.invalid and d.one_in(3):
        scattered = d.tensor(dtypes=[x.dtype], where=lambda other: not other.layout.is_contiguous())
        return call(x, scattered, 0, (1,), (1,))
    source = d.tensor(
        dtypes=[x.dtype],
        where=lambda other: other.layout.is_contiguous(),
        otherwise=lambda: d.input(draw_layout(d, draw_shape(d), ("contiguous", "offset")), x.dtype),
    )
    if d.one_in(6):  # this may not fit
        layout = x.layout if d.one_in(2) else draw_layout(d, draw_shape(d))
    else:
        layout = layout_within(d, _room(source), d.below(3))
    sizes, strides, offset = spoil_layout(d, layout) if d.invalid else layout
    if not d.invalid and d.one_in(6):
        return call(x, source, offset, sizes)
    return call(x, source, offset, sizes, strides)
