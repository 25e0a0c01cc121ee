"""Rules that make a tensor from nothing."""

from collections.abc import Sequence
from math import ceil, isfinite
from typing import Any

from stridecheck.reference_impl.casting import cast
from stridecheck.reference_impl.dtypes import DType, Kind, float32, float64, int64
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, Shape, formats, views
from stridecheck.reference_impl.layout.core import check_sizes
from stridecheck.reference_impl.literals import Number, flatten_nested, natural_dtype, stored
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops.parsing import Ints, dtype_or, ints, spread
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.CREATE, Form.FUNCTION)
def arange(
    first: float | None = None,
    /,
    end: float | None = None,
    step: float = 1,
    *,
    start: float = 0,
    dtype: DType | None = None,
) -> Tensor:
    """start, start + step, ... short of `end`. One bound alone is the end.

    An integer dtype truncates the start and the step. In older releases, int64 does so before it
    counts.
    """
    if first is not None:
        start, end = (start, first) if end is None else (first, end)
    if end is None:
        raise TypeError("arange needs an end")
    whole = all(isinstance(bound, int) for bound in (start, end, step))
    result = dtype_or(dtype, int64 if whole else float32)
    if result.kind in (Kind.BOOL, Kind.COMPLEX):
        refusal = Change.NO_KERNEL_CLASS.raises(NotImplementedError)
        raise refusal(f"arange cannot count in {result.name}")
    _check_steps(start, end, step, result)
    if result is not int64 or (Change.ARANGE_COUNTS_FLOATS.holds and not whole):
        count = check_sizes((ceil((end - start) / step),))[0]
    elif int(step):
        count = -((int(start) - int(end)) // int(step))
    elif Change.ARANGE_CHECKS_STEP.holds:
        raise ValueError(f"a step of {step} is 0 as an int64")
    else:
        raise Unspecified(Why.MISHANDLED)

    def values() -> list[Any]:
        if whole and max(abs(start), abs(end)) < 2**53:
            return cast(list(range(int(start), int(end), int(step))), int64, result)
        if result.kind is Kind.INT:
            return cast([int(start) + at * int(step) for at in range(count)], int64, result)
        return cast([float(start) + at * step for at in range(count)], float64, result)

    return allocate(Layout.contiguous((count,)), result, values)


def _check_steps(start: float, end: float, step: float, dtype: DType) -> None:
    finite = isfinite(start) and isfinite(end)
    truncates = dtype.kind is Kind.INT and not Change.ARANGE_CHECKS_AS_GIVEN.holds
    if truncates and finite and isfinite(step):
        start, end, step = int(start), int(end), int(step)
    if not (finite and abs(step) > 0) or (end - start) * step < 0:
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")


@op(Family.CREATE, Form.FUNCTION)
def tensor(data: Any, *, dtype: DType | None = None) -> Tensor:
    """A number, or nested lists of numbers. The widest kind among them decides the dtype."""
    shape, numbers = flatten_nested(data)
    result = dtype_or(dtype, natural_dtype(numbers))
    try:
        return allocate(Layout.contiguous(shape), result, lambda: stored(numbers, result))
    except ValueError as past_int64:
        raise Change.HUGE_INT_CLASS.raises(ValueError)(*past_int64.args) from None


@op(Family.CREATE, Form.FUNCTION)
def zeros(*sizes: Ints, size: Sequence[int] | None = None, dtype: DType | None = None) -> Tensor:
    """Contiguous, and float32 by default."""
    return filled(_contiguous(spread(sizes, size)), dtype_or(dtype, float32), 0)


@op(Family.CREATE, Form.FUNCTION)
def ones(*sizes: Ints, size: Sequence[int] | None = None, dtype: DType | None = None) -> Tensor:
    """Contiguous, and float32 by default."""
    return filled(_contiguous(spread(sizes, size)), dtype_or(dtype, float32), 1)


@op(Family.CREATE, Form.FUNCTION)
def full(size: Sequence[int], fill_value: Number, *, dtype: DType | None = None) -> Tensor:
    """Contiguous, and by default of the dtype that `tensor` would give the value."""
    result = allocate(_contiguous(ints(size)), dtype_or(dtype, natural_dtype([fill_value])), None)
    result.fill_(fill_value)
    return result


@op(Family.CREATE, Form.FUNCTION)
def empty(
    *sizes: Ints,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat = MemoryFormat.contiguous_format,
) -> Tensor:
    """Uninitialised: the layout is specified, and the values are not."""
    layout = formats.fresh(check_sizes(spread(sizes, size)), memory_format)
    return allocate(layout, dtype_or(dtype, float32), None)


@op(Family.CREATE, Form.FUNCTION)
def empty_strided(
    size: Sequence[int], stride: Sequence[int], *, dtype: DType | None = None
) -> Tensor:
    """Uninitialised, in a storage just large enough for these strides."""
    sizes, strides = check_sizes(ints(size)), ints(stride)
    views.check_forward(sizes, strides)
    layout = views.with_default_strides(sizes, strides, 0)
    return allocate(layout, dtype_or(dtype, float32), None)


def _contiguous(sizes: Shape) -> Layout:
    return Layout.contiguous(check_sizes(sizes))


def filled(layout: Layout, dtype: DType, value: Number) -> Tensor:
    return allocate(layout, dtype, lambda: stored([value], dtype) * layout.numel)
