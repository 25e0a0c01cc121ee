"""Rules that return their operand if it is already as asked, and otherwise a copy that is."""

from stridecheck.reference_impl.casting import cast
from stridecheck.reference_impl.dtypes import DType, bool_
from stridecheck.reference_impl.layout import formats
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops.basics import clone
from stridecheck.reference_impl.ops.parsing import dtype_or
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.CHECK, Form.METHOD)
def is_contiguous(
    x: Tensor, /, *, memory_format: MemoryFormat = MemoryFormat.contiguous_format
) -> bool:
    """Whether the elements are packed in the format's order. The offset does not matter."""
    return formats.is_contiguous_in(x.layout, memory_format)


@op(Family.VIEW, Form.METHOD)
def contiguous(
    x: Tensor, /, *, memory_format: MemoryFormat = MemoryFormat.contiguous_format
) -> Tensor:
    """`x` itself if it is contiguous in the format, and otherwise a copy that is."""
    if formats.is_contiguous_in(x.layout, memory_format):
        return x
    return allocate(formats.fresh(x.shape, memory_format), x.dtype, x.elements)


@op(Family.VIEW, Form.METHOD)
def to(
    x: Tensor,
    /,
    dtype: DType | Tensor | None = None,
    *,
    copy: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """`x` itself if it has the dtype and merely resembles the format, and otherwise a copy."""
    result = dtype.dtype if isinstance(dtype, Tensor) else dtype_or(dtype, x.dtype)
    if result is not x.dtype:
        layout = formats.like(x.layout, memory_format)
        return allocate(layout, result, lambda: cast(x.elements(), x.dtype, result))
    resembles = memory_format in (None, MemoryFormat.preserve_format, formats.suggested(x.layout))
    return x if resembles and not copy else clone(x, memory_format=memory_format)


@op(Family.VIEW)
def detach(x: Tensor, /) -> Tensor:
    """Another tensor with the same layout, which does not remember `x` as its base."""
    return Tensor(x.storage, x.layout, x.dtype, x.conj_bit, x.neg_bit)


@op(Family.VIEW, Form.METHOD, Form.FUNCTION, Form.OPERATOR)
def positive(x: Tensor, /) -> Tensor:
    """`x` itself, not a copy."""
    if x.dtype is bool_:
        raise Change.BOOL_SIGN_CLASS.raises(NotImplementedError)("a bool tensor has no sign")
    return x


@op(Family.VIEW)
def resolve_conj(x: Tensor, /) -> Tensor:
    """`x` itself, unless its conjugate bit is set."""
    return clone(x) if x.conj_bit else x


@op(Family.VIEW)
def resolve_neg(x: Tensor, /) -> Tensor:
    """`x` itself, unless its negative bit is set."""
    return clone(x) if x.neg_bit else x
