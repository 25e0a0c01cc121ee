"""Ops that change elements in place, and return their receiver."""

from typing import Any

from stridecheck.reference_impl.casting import (
    Number,
    cast_number,
    fit_lone_number,
    fit_number,
    number_dtype,
)
from stridecheck.reference_impl.dtypes import Kind
from stridecheck.reference_impl.memory import known_elements, overwrite
from stridecheck.reference_impl.ops.elements import indexing, kernels
from stridecheck.reference_impl.ops.elements.copying import (
    copy_into,
    fill_from,
    resolved,
    write_back,
)
from stridecheck.reference_impl.ops.elements.elementwise import in_place, zero_dim
from stridecheck.reference_impl.ops.elements.pointwise import sub_type
from stridecheck.reference_impl.ops.parsing import tensor_argument
from stridecheck.reference_impl.promotion import Operand, computing_type
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor


@op(Family.WRITE, Form.METHOD, Form.FUNCTION)
def fill_(x: Tensor, /, value: Operand) -> Tensor:
    """A number may fill a tensor that overlaps itself. A 0-d tensor is copied, and so may not."""
    if isinstance(value, Tensor):
        if value.shape:
            raise RuntimeError(f"fill_ takes a 0-d tensor, not one of shape {value.shape}")
        fill_from(x, value)
        return x
    fit = fit_lone_number if tensor_argument(x).numel() == 1 else fit_number
    number = fit(value, x.dtype)
    target = resolved(x)
    overwrite(target, lambda: [number] * x.numel())
    return write_back(x, target)


@op(Family.WRITE, Form.METHOD, Form.OPERATOR)
def add_(x: Tensor, /, other: Operand, *, alpha: Number = 1) -> Tensor:
    """As `add`. The result must have x's shape, and a dtype of no higher kind."""
    return in_place(kernels.add(alpha), x, [other], computing_type([x, other]))


@op(Family.WRITE, Form.METHOD)
def copy_(x: Tensor, /, other: Operand, non_blocking: bool = False) -> Tensor:
    """Broadcast other to x's shape, and convert it to x's dtype, whatever that loses."""
    if not isinstance(other, Tensor):
        dtype = number_dtype(other)
        other = zero_dim(cast_number(other, dtype), dtype)
    copy_into(x, other)
    return x


@op(Family.WRITE, Form.OPERATOR)
def setitem(x: Tensor, index: Any, value: Operand, /) -> None:
    """Write to the elements that `x[index]` reads. The value sheds its leading dimensions of
    size 1, and is then broadcast."""
    indexing.assign(x, index, value)


@op(Family.WRITE, Form.METHOD, Form.FUNCTION)
def zero_(x: Tensor, /) -> Tensor:
    """As `fill_(0)`."""
    return fill_(x, 0)


@op(Family.WRITE, Form.METHOD, Form.OPERATOR)
def sub_(x: Tensor, /, other: Operand, *, alpha: Number = 1) -> Tensor:
    """As `sub`, in place."""
    return in_place(kernels.add(alpha, subtract=True), x, [other], sub_type(x, other))


@op(Family.WRITE, Form.METHOD, Form.OPERATOR)
def mul_(x: Tensor, /, other: Operand) -> Tensor:
    """As `mul`, in place."""
    return in_place(kernels.multiply, x, [other], computing_type([x, other]))


@op(Family.WRITE, Form.METHOD, Form.OPERATOR)
def floor_divide_(x: Tensor, /, other: Operand) -> Tensor:
    """As `floor_divide`, in place."""
    return in_place(kernels.floor_divide, x, [other], computing_type([x, other]))


@op(Family.WRITE, Form.METHOD, Form.FUNCTION)
def abs_(x: Tensor, /) -> Tensor:
    """As `abs`, in place. A complex tensor is refused, since its result is real."""
    if tensor_argument(x).dtype.is_complex:
        raise RuntimeError("abs_ of a complex tensor would change its dtype")
    return in_place(kernels.absolute, x, [], x.dtype)


@op(Family.WRITE, Form.METHOD, Form.FUNCTION)
def clamp_(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Raise to `min`, then lower to `max`. The bounds are all tensors or all numbers."""
    tensor_argument(x)
    bounds = [bound for bound in (min, max) if bound is not None]
    if not bounds:
        raise RuntimeError("clamp_ needs a lower or an upper bound")
    if all(isinstance(bound, Tensor) for bound in bounds):
        kernel = kernels.clamp_to_tensors(min is not None, max is not None)
        dtype = computing_type([x, *bounds])
    else:
        kernel = kernels.clamp_to_numbers(_number(min), _number(max))
        dtype = x.dtype if x.dtype.is_floating_point else computing_type([x, *map(_number, bounds)])
        bounds = []
    kernels.refuse_kinds("clamp_", x.dtype, Kind.COMPLEX)
    return in_place(kernel, x, bounds, dtype)


def _number(bound: Operand | None) -> Any:
    """Beside a number, a 0-d tensor stands for its value."""
    if not isinstance(bound, Tensor):
        return bound
    if bound.shape:
        raise TypeError("the bounds must be both tensors or both numbers")
    return known_elements(bound)[0]
