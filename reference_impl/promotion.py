"""The dtype in which operands meet."""

from collections.abc import Sequence

from stridecheck.reference_impl.casting import Number, number_dtype
from stridecheck.reference_impl.dtypes import (
    DType,
    Kind,
    bfloat16,
    bool_,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int16,
    int64,
)
from stridecheck.reference_impl.errors import BadInput, Unspecified, Why
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change

Operand = Tensor | Number

_DEFAULT = {Kind.BOOL: bool_, Kind.INT: int64, Kind.FLOAT: float32, Kind.COMPLEX: complex64}


def promote(one: DType, other: DType) -> DType:
    """The dtype of the higher kind, or within a kind the narrowest that holds both."""
    if one is other:
        return one
    if one.kind is not other.kind:
        if {one, other} == {float64, complex64}:
            return complex128
        return one if one.kind > other.kind else other
    if one.itemsize == other.itemsize:  # uint8 with int8, or float16 with bfloat16
        return int16 if one.kind is Kind.INT else float32
    return one if one.itemsize > other.itemsize else other


def result_type(operands: Sequence[Operand]) -> DType:
    """Tensors with dimensions decide, then 0-d tensors, then Python numbers.

    A later group has a say only if it is of a higher kind: bool, integer, float, complex.
    """
    groups: list[DType | None] = [None, None, None]
    for operand in operands:
        if type(operand) is Tensor:
            group, dtype = 0 if operand.layout.sizes else 1, operand.dtype
        else:
            group, dtype = 2, _DEFAULT[number_dtype(operand).kind]
        groups[group] = promote(groups[group] or dtype, dtype)
    *stronger, result = filter(None, groups)
    for dtype in stronger[::-1]:
        if result.kind <= dtype.kind:
            result = dtype
        elif dtype.kind is Kind.FLOAT:
            result = _complex_of(dtype)
    return result


def computing_type(operands: Sequence[Operand]) -> DType:
    """`result_type`, for a rule that goes on to compute in it, which bcomplex32 would prevent."""
    dtype = result_type(operands)
    if dtype is complex64 and Change.BFLOAT16_STAYS_NARROW.holds:
        tensors = [x for x in operands if isinstance(x, Tensor)]
        deciding = [x for x in tensors if x.shape] or tensors
        if deciding and result_type(deciding) is bfloat16:
            raise Unspecified(Why.NARROW_COMPLEX)
    return dtype


def _complex_of(dtype: DType) -> DType:
    if dtype is float16:
        raise BadInput("float16 with a complex number gives complex32, which is not modelled")
    return complex128 if dtype is float64 else complex64


def check_can_hold(dtype: DType, result: DType, refusal: type[Exception] = RuntimeError) -> None:
    """A result may be written to a narrower dtype, but not to one of a lower kind."""
    if dtype.kind < result.kind:
        raise refusal(f"a {result.name} result cannot be written to a tensor of {dtype.name}")
