"""Ops that compute each element of a new tensor, or of `out`, from the matching operands."""

import operator
from collections.abc import Callable
from typing import Any

from stridecheck.reference_impl.casting import Number, fit_lone_number
from stridecheck.reference_impl.dtypes import DType, Kind, bool_, float32, uint8
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, formats
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.ops.elements import kernels
from stridecheck.reference_impl.ops.elements.copying import (
    converted,
    copy_into,
    refuse_other_dtype,
    resize,
    resolved,
    write_back,
)
from stridecheck.reference_impl.ops.elements.elementwise import apply, elementwise, zero_dim
from stridecheck.reference_impl.ops.elements.exact import part_dtype
from stridecheck.reference_impl.ops.elements.subscripts import coordinates
from stridecheck.reference_impl.ops.parsing import tensor_argument
from stridecheck.reference_impl.promotion import Operand, check_can_hold, computing_type
from stridecheck.reference_impl.registry import Family, Form, method, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change

EVERY_FORM = (Form.METHOD, Form.OPERATOR, Form.FUNCTION)


@op(Family.COMPUTE, *EVERY_FORM)
def add(x: Operand, /, other: Operand, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    """x + alpha * other. On bools, addition is `or`."""
    return elementwise(kernels.add(alpha), [x, other], computing_type([x, other]), out)


@op(Family.COMPUTE, *EVERY_FORM)
def neg(x: Tensor, /, *, out: Tensor | None = None) -> Tensor:
    """-x, for any dtype but bool."""
    if tensor_argument(x).dtype is bool_:
        raise Change.BOOL_SIGN_CLASS.raises(NotImplementedError)("a bool tensor cannot be negated")
    refuse_other_dtype(out, x.dtype)
    return elementwise(kernels.negate, [x], x.dtype, out)


@op(Family.COMPUTE, *EVERY_FORM)
def sub(x: Operand, /, other: Operand, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    """x - alpha * other."""
    return elementwise(kernels.add(alpha, subtract=True), [x, other], sub_type(x, other), out)


def sub_type(x: Operand, other: Operand) -> DType:
    dtype = computing_type([x, other])
    if bool_ in (computing_type([x]), computing_type([other])):
        refusal = Change.BOOL_SIGN_CLASS.raises(NotImplementedError)
        raise refusal("neither side of a subtraction may be bool")
    return dtype


@op(Family.COMPUTE, *EVERY_FORM)
def mul(x: Operand, /, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """x * other. On bools, multiplication is `and`."""
    return elementwise(kernels.multiply, [x, other], computing_type([x, other]), out)


@op(Family.COMPUTE, *EVERY_FORM, name="abs")
def absolute(x: Tensor, /, *, out: Tensor | None = None) -> Tensor:
    """The magnitude. That of a complex tensor is real, and is laid out like a clone of it."""
    dtype = tensor_argument(x).dtype
    if not dtype.is_complex or (out is not None and tensor_argument(out).dtype.is_complex):
        refuse_other_dtype(out, dtype)
        return elementwise(
            kernels.absolute, [x], dtype, out, part_dtype(dtype) if dtype.is_complex else None
        )
    if out is None:
        out = allocate(formats.like(x.layout), part_dtype(dtype), None)
    check_can_hold(out.dtype, part_dtype(dtype))
    target = resolved(out)
    resize(target, Layout.contiguous(x.shape))
    copy_into(target, elementwise(kernels.absolute, [x], dtype, None, part_dtype(dtype)))
    return write_back(out, target)


@op(Family.COMPUTE, *EVERY_FORM)
def floor_divide(x: Operand, /, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The quotient, rounded down. Dividing an integer by zero is refused."""
    dtype = computing_type([x, other])
    return elementwise(kernels.floor_divide, [x, other], dtype, out, resizes_last=True)


@op(Family.COMPUTE)
def copysign(x: Tensor, /, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The magnitude of x with the sign of other. Integers become float32."""
    dtype = computing_type([tensor_argument(x), other])
    return elementwise(
        kernels.copysign, [x, other], float32 if dtype.kind <= Kind.INT else dtype, out
    )


def _comparison(name: str) -> Callable[..., Tensor]:
    kernel = kernels.compare(getattr(operator, name))

    def rule(x: Tensor, /, other: Operand, *, out: Tensor | None = None) -> Tensor:
        """Compare after promotion, so a Python integer wraps to the tensor's dtype."""
        return elementwise(
            kernel, [x, other], computing_type([tensor_argument(x), other]), out, bool_
        )

    return op(Family.COMPUTE, *EVERY_FORM, name=name)(rule)


eq, ne, lt, le, gt, ge = map(_comparison, ("eq", "ne", "lt", "le", "gt", "ge"))


@op(Family.COMPUTE, Form.FUNCTION, Form.METHOD, receiver=1)
def where(
    condition: Tensor,
    x: Operand | None = None,
    /,
    other: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """x where the condition holds, and other elsewhere. The condition's layout counts first.
    With no choices, it gives the coordinates at which the condition holds."""
    if x is None and other is None and out is None:
        return coordinates(tensor_argument(condition))
    if x is None or other is None:
        raise TypeError("where takes both choices or neither")
    if out is not None and not (isinstance(x, Tensor) and isinstance(other, Tensor)):
        raise TypeError("where takes an out only if both choices are tensors")
    dtype = computing_type([x, other])
    choices = [
        converted(resolved(choice), dtype)
        if isinstance(choice, Tensor)
        else zero_dim(fit_lone_number(choice, dtype), dtype)
        for choice in (x, other)
    ]
    refuse_other_dtype(out, dtype)
    if tensor_argument(condition).dtype not in (bool_, uint8):
        raise RuntimeError(f"a condition must be bool, not {condition.dtype.name}")
    tensors = [converted(condition, bool_), *choices]
    return apply(lambda _: _choose, tensors, [bool_, dtype, dtype], out, dtype)


def _choose(conditions: list[Any], xs: list[Any], others: list[Any]) -> list[Any]:
    if None in conditions:
        raise Unspecified(Why.UNKNOWN_VALUE)
    return [x if condition else other for condition, x, other in zip(conditions, xs, others)]


@op(Family.CHECK)
def equal(x: Tensor, /, other: Tensor) -> bool:
    """Whether the shapes are the same, and the values too after promotion. Layout has no say."""
    if tensor_argument(x).shape != tensor_argument(other).shape:
        return False
    return all(eq(x, other).elements())


method("where")(lambda x, condition, other: where(condition, x, other))
method("__radd__")(add)
method("__rmul__")(mul)
method("__rsub__")(lambda x, other: sub(other, x))
method("__rfloordiv__")(lambda x, other: floor_divide(other, x))
method("__eq__")(lambda x, other: eq(x, other) if isinstance(other, Operand) else NotImplemented)
method("__ne__")(lambda x, other: ne(x, other) if isinstance(other, Operand) else NotImplemented)
