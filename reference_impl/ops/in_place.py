"""Rules that change the layout of their receiver. Other views of its storage are not affected."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from stridecheck.reference_impl.errors import NoValues, Unspecified, Why
from stridecheck.reference_impl.layout import Layout, Shape, contiguous_strides, formats, views
from stridecheck.reference_impl.layout.core import check_sizes
from stridecheck.reference_impl.memory import reserve
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops import orders  # noqa: F401  (views that are made in place)
from stridecheck.reference_impl.ops.basics import clone
from stridecheck.reference_impl.ops.parsing import Ints, integer, ints, spread, tensor_argument
from stridecheck.reference_impl.ops.shapes import squeeze
from stridecheck.reference_impl.ops.windows import as_strided
from stridecheck.reference_impl.registry import OPS, Family, Form, op
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


def _in_place(name: str) -> None:
    """Declare `name_`, which gives its receiver the layout that the view `name` would have."""
    view = OPS[name].rule

    @wraps(view)
    def rule(x: Tensor, /, *args: Any, **kwargs: Any) -> Tensor:
        x.layout = view(x, *args, **kwargs).layout
        return x

    rule.__doc__ = f"`{name}`, in place."
    op(Family.RESTRIDE, Form.METHOD, name=f"{name}_")(rule)


for _name in ("transpose", "unsqueeze", "t", "swapaxes", "swapdims"):
    _in_place(_name)


@op(Family.RESTRIDE, Form.METHOD)
def squeeze_(x: Tensor, /, *dims: Ints, dim: Ints | None = None) -> Tensor:
    """`squeeze`, in place. With a lazy bit and named dimensions, it goes through a copy."""
    if (x.conj_bit or x.neg_bit) and (dims or dim is not None):
        return _through_a_copy(x, lambda y: squeeze_(y, *dims, dim=dim))
    x.layout = squeeze(x, *dims, dim=dim).layout
    return x


@op(Family.RESTRIDE)
def detach_(x: Tensor, /) -> Tensor:
    """No change to the layout, but a view refuses to forget its base."""
    if x.is_view:
        raise RuntimeError("a view cannot be detached in place")
    return x


@op(Family.RESTRIDE, reads_storage=True)
def as_strided_(
    x: Tensor, /, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """`as_strided`, in place. The storage does not grow."""
    x.layout = as_strided(x, _new_shape(ints(size)), stride, storage_offset).layout
    return x


@op(Family.RESTRIDE, Form.METHOD, reads_storage=True)
def resize_(
    x: Tensor,
    /,
    *sizes: Ints,
    size: Sequence[int] | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """Lay a new shape contiguously over the storage, from the same offset, whatever the strides
    were. The storage grows if it must. The same shape changes nothing, unless a format is given.
    """
    shape = _new_shape(spread(sizes, size))
    if shape != x.shape:
        _place(x, x.storage, Layout.contiguous(shape, x.layout.offset))
    if memory_format is not None:  # a format that is refused leaves the tensor resized
        strides = formats.fresh(shape, memory_format).strides
        _place_as_is(x, x.storage, Layout(shape, strides, x.layout.offset))
    return x


@op(Family.RESTRIDE, reads_storage=True)
def resize_as_(
    x: Tensor, /, the_template: Tensor, *, memory_format: MemoryFormat | None = None
) -> Tensor:
    """`resize_`, to the shape of another tensor. To preserve is to take the format it resembles."""
    lazy = tensor_argument(the_template).conj_bit or the_template.neg_bit
    layout = formats.like(the_template.layout) if lazy else the_template.layout
    if x.conj_bit or x.neg_bit:
        return _through_a_copy(
            x, lambda y: resize_as_(y, the_template, memory_format=memory_format)
        )
    if memory_format is MemoryFormat.preserve_format:
        memory_format = formats.suggested(layout)
    return resize_(x, layout.sizes, memory_format=memory_format)


@op(Family.RESTRIDE, Form.METHOD, reads_storage=True)
def set_(
    x: Tensor,
    /,
    source: Tensor | Storage | None = None,
    storage_offset: int | None = None,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Move to another storage: a new empty one, or that of `source`, with its layout or a given
    one. A given offset counts from the start of `source`. The storage grows if it must,
    unless the sizes and strides are those that `x` has already."""
    if source is None:
        return _place(x, Storage(0, b""), Layout((0,), _usual_strides(x, (0,))))
    if isinstance(source, Storage):
        whole = Layout.contiguous((source.nbytes() // x.dtype.itemsize,))
        source = Tensor(source, whole, x.dtype)
    if storage_offset is None and size is None:
        if tensor_argument(source).dtype is not x.dtype:
            raise RuntimeError(f"a tensor of {x.dtype.name} cannot be set to {source.dtype.name}")
        return _place(x, source.storage, source.layout)
    if not tensor_argument(source).layout.is_contiguous():
        raise RuntimeError("a source that is given a new layout must be contiguous")
    shape, offset = _new_shape(ints(size)), source.layout.offset + integer(storage_offset)
    strides = ints(stride) if stride else _usual_strides(x, shape)
    if offset < 0 and len(shape) == len(strides) and not Change.SET_CHECKS_FIRST.holds:
        _place_as_is(x, source.storage, x.layout)
    layout = views.with_default_strides(shape, strides, offset)
    if (shape, strides) == x.layout[:2]:
        if Change.SET_CHECKS_FIRST.holds:
            # With no strides given, it keeps its own but is measured as if it were contiguous.
            measured = strides if stride else contiguous_strides(shape)
            as_strided(Tensor(source.storage, layout, x.dtype), shape, measured)
        return _place_as_is(x, source.storage, layout)
    try:
        views.check_forward(shape, strides)
    except RuntimeError:
        _place_as_is(x, source.storage, layout)  # PyTorch refuses only after it has moved
        raise
    return _place(x, source.storage, layout)


def _usual_strides(x: Tensor, shape: Shape) -> Shape:
    return x.layout.strides if shape == x.shape else contiguous_strides(shape)


def _through_a_copy(x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """How PyTorch runs an in-place op that knows nothing of the lazy bits: on a resolved copy,
    which is then written to `x`, resized. That is a fault if it moves or overwrites elements."""
    changed = change(clone(x))
    meant = change(Tensor(x.storage, x.layout, x.dtype))
    before = _contents(meant)
    resize_(x, changed.shape).copy_(changed)
    steps = zip(x.shape, x.layout.strides, meant.layout.strides)
    moved = x.numel() and any(size > 1 and one != other for size, one, other in steps)
    if moved or _contents(meant) != before:
        raise Unspecified(Why.MISHANDLED)
    return x


def _contents(x: Tensor) -> str | None:
    """As text, which tells the two zeros apart."""
    try:
        return repr(x.elements())
    except NoValues:
        return None


def _new_shape(shape: Shape) -> Shape:
    """PyTorch stores a negative size in the receiver before it notices, if it notices at all."""
    if shape and min(shape) < 0:
        raise Unspecified(Why.MISHANDLED)
    return check_sizes(shape)


def _place(x: Tensor, storage: Storage, layout: Layout) -> Tensor:
    reserve(storage, layout.extent, x.dtype)
    return _place_as_is(x, storage, layout)


def _place_as_is(x: Tensor, storage: Storage, layout: Layout) -> Tensor:
    """Where PyTorch neither checks nor grows the storage."""
    if layout.extent * x.dtype.itemsize > storage.nbytes():
        raise Unspecified(Why.MISHANDLED)
    x.storage, x.layout = storage, layout
    return x
