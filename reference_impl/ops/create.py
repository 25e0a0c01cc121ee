"""Rules that make a tensor from nothing."""

from collections.abc import Sequence
from math import ceil, isfinite
from typing import Any

from reference_impl.casting import cast
from reference_impl.dtypes import DType, Kind, float32, float64, int64
from reference_impl.layout import Layout, formats, views
from reference_impl.layout.core import check_sizes
from reference_impl.literals import Number, flatten_nested, natural_dtype, stored
from reference_impl.memory import allocate
from reference_impl.memory_formats import MemoryFormat
from reference_impl.ops.parsing import Ints, dtype_or, ints, spread
from reference_impl.registry import Family, Form, op
from reference_impl.strided import Tensor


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
    """start, start + step, ... short of `end`. One bound alone is the end."""
    if first is not None:
        start, end = (start, first) if end is None else (first, end)
    if end is None:
        raise TypeError("arange needs an end")
    whole = all(isinstance(bound, int) for bound in (start, end, step))
    source = int64 if whole else float64
    result = dtype_or(dtype, int64 if whole else float32)
    if result.kind in (Kind.BOOL, Kind.COMPLEX):
        raise NotImplementedError(f"arange cannot count in {result.name}")
    if not (isfinite(start) and isfinite(end) and abs(step) > 0) or (end - start) * step < 0:
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")
    count = int(-((start - end) // step)) if whole else ceil((end - start) / step)
    return allocate(
        Layout.contiguous((count,)),
        result,
        lambda: cast([start + at * step for at in range(count)], source, result),
    )


@op(Family.CREATE, Form.FUNCTION)
def tensor(data: Any, *, dtype: DType | None = None) -> Tensor:
    """A number, or nested lists of numbers. The widest kind among them decides the dtype."""
    shape, numbers = flatten_nested(data)
    result = dtype_or(dtype, natural_dtype(numbers))
    return allocate(Layout.contiguous(shape), result, lambda: stored(numbers, result))


@op(Family.CREATE, Form.FUNCTION)
def zeros(*sizes: Ints, size: Sequence[int] | None = None, dtype: DType | None = None) -> Tensor:
    """Contiguous, and float32 by default."""
    return full(spread(sizes, size), 0, dtype=dtype_or(dtype, float32))


@op(Family.CREATE, Form.FUNCTION)
def ones(*sizes: Ints, size: Sequence[int] | None = None, dtype: DType | None = None) -> Tensor:
    """Contiguous, and float32 by default."""
    return full(spread(sizes, size), 1, dtype=dtype_or(dtype, float32))


@op(Family.CREATE, Form.FUNCTION)
def full(size: Sequence[int], fill_value: Number, *, dtype: DType | None = None) -> Tensor:
    """Contiguous, and by default of the dtype that `tensor` would give the value."""
    layout = Layout.contiguous(check_sizes(ints(size)))
    return filled(layout, dtype_or(dtype, natural_dtype([fill_value])), fill_value)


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
    layout = views.strided(check_sizes(ints(size)), ints(stride), 0)
    return allocate(layout, dtype_or(dtype, float32), None)


def filled(layout: Layout, dtype: DType, value: Number) -> Tensor:
    return allocate(layout, dtype, lambda: stored([value], dtype) * layout.numel)
