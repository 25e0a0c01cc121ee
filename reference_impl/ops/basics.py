"""The plainest view, reordering and copy. Reduction tries these first in place of any other."""

from collections.abc import Sequence

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.layout import formats, reinterpret, reshape, views
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops.parsing import Ints, spread
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.VIEW, Form.METHOD)
def view(
    x: Tensor,
    /,
    *sizes: Ints | DType,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """The same elements in another shape, or the same bytes as another dtype. It never copies."""
    if len(sizes) == 1 and type(sizes[0]) is DType:
        dtype = sizes[0]
    if dtype is None:
        return x.with_layout(reshape.view(x.layout, spread(sizes, size)))
    if dtype is x.dtype and not Change.VIEW_REFUSES_BITS.holds:
        return Tensor(x.storage, x.layout, dtype, x.conj_bit, x.neg_bit)
    if x.conj_bit or x.neg_bit:
        raise RuntimeError("the bytes of a lazily conjugated or negated tensor are not its values")
    return Tensor(x.storage, reinterpret.rescale(x.layout, x.dtype.itemsize, dtype.itemsize), dtype)


@op(Family.VIEW)
def transpose(x: Tensor, /, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
    return x.with_layout(views.transpose(x.layout, dim0, dim1))


@op(Family.COPY)
def clone(x: Tensor, /, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """A copy with no gaps, no offset and no lazy bits. It keeps the order of the dimensions."""
    return allocate(formats.like(x.layout, memory_format), x.dtype, x.elements)
