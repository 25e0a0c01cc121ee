"""Ops that reduce some dimensions to one element each. Their results are contiguous."""

from collections.abc import Sequence
from math import prod
from typing import Any

from stridecheck.reference_impl.casting import cast
from stridecheck.reference_impl.dtypes import DType, Kind, int64
from stridecheck.reference_impl.layout import Layout, Shape, views, wrap_dim, wrap_dims
from stridecheck.reference_impl.memory import known_elements
from stridecheck.reference_impl.ops.elements.copying import resolved
from stridecheck.reference_impl.ops.elements.exact import total
from stridecheck.reference_impl.ops.elements.kernels import refuse_kinds
from stridecheck.reference_impl.ops.elements.result import Result, check_keeps_operands
from stridecheck.reference_impl.ops.parsing import Ints, dtype_or, one_or_more, tensor_argument
from stridecheck.reference_impl.registry import Family, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change

_UNORDERED = (Kind.BOOL, Kind.COMPLEX)


@op(Family.COMPUTE, name="sum")
def sum_(
    x: Tensor,
    /,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Convert to `dtype`, then add. By default that is out's, or int64 for integers and bools.
    An empty tuple of dimensions means all of them."""
    x = resolved(tensor_argument(x))
    usual = int64 if x.dtype.kind <= Kind.INT else x.dtype
    summed = dtype_or(dtype, usual if out is None else tensor_argument(out).dtype)
    # Unlike other ops, it finds any dimension that is out of range before one that is repeated.
    in_range = [wrap_dim(one, x.ndim) for one in (() if dim is None else one_or_more(dim))]
    dims = wrap_dims(in_range, x.ndim) or range(x.ndim)
    result = _result(x, dims, keepdim, summed, out)
    return result.fill(
        lambda: [total(cast(group, x.dtype, summed), summed) for group in _groups(x, dims)],
        accumulates=True,
    )


@op(Family.COMPUTE)
def argmax(
    x: Tensor, /, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The position of the first greatest element: along `dim`, or in row-major order."""
    return _position_of(max, x, dim, keepdim, out)


@op(Family.COMPUTE)
def argmin(
    x: Tensor, /, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The position of the first least element: along `dim`, or in row-major order."""
    return _position_of(min, x, dim, keepdim, out)


def _position_of(
    best: Any, x: Tensor, dim: int | None, keepdim: bool, out: Tensor | None
) -> Tensor:
    x = resolved(tensor_argument(x))
    if x.dtype.kind in _UNORDERED and Change.ARGMAX_CHECKS_DTYPE.holds:
        raise RuntimeError(f"arg{best.__name__} is not defined for {x.dtype.name}")
    dims = range(x.ndim) if dim is None else [wrap_dim(dim, x.ndim)]
    if any(size == 0 for at, size in enumerate(x.shape) if at in dims):
        raise IndexError(f"arg{best.__name__} has no elements to choose from")
    result = _result(x, dims, keepdim, int64, out)
    if dim is not None and x.shape and x.shape[dim] == 1:  # there is nothing to compare
        return result.fill(lambda: [0] * x.numel())
    if x.numel():
        refuse_kinds(f"arg{best.__name__}", x.dtype, *_UNORDERED)
    return result.fill(lambda: [group.index(best(group)) for group in _groups(x, dims)])


def _result(
    x: Tensor, dims: Sequence[int], keepdim: bool, dtype: DType, out: Tensor | None
) -> Result:
    result = Result(out, dtype, [x])
    shape = reduced_shape(x.shape, dims, keepdim)
    check_keeps_operands(out, shape, [x])
    result.lay_out(Layout.contiguous(shape))
    return result


def reduced_shape(shape: Shape, dims: Sequence[int], keepdim: bool) -> Shape:
    if keepdim:
        return tuple([1 if dim in dims else size for dim, size in enumerate(shape)])
    return tuple([size for dim, size in enumerate(shape) if dim not in dims])


def _groups(x: Tensor, dims: Sequence[int]) -> list[list[Any]]:
    """The elements that go into each element of the result."""
    order = sorted(range(x.ndim), key=lambda dim: dim in dims)
    values = known_elements(x.with_layout(views.permute(x.layout, tuple(order))))
    count = prod(reduced_shape(x.shape, dims, False))
    length = len(values) // count if count else 0
    return [values[at * length : (at + 1) * length] for at in range(count)]
