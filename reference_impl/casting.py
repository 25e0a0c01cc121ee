"""Converting values between dtypes, and choosing the dtype in which operands meet."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from reference_impl.dtypes import DType, Kind, uint8
from reference_impl.errors import Unspecified, Why


def cast(values: Sequence[Any], source_dtype: DType, dtype: DType) -> list[Any]:
    """Values as `dtype` holds them. None, an unknown value, passes through.

    Integers wrap, a float is truncated to an integer, and a complex number gives its real part.
    A float that would have to be rounded, or is out of range, has no specified result.
    """
    if source_dtype is dtype:
        return list(values)
    if None in values:
        known = iter(cast([value for value in values if value is not None], source_dtype, dtype))
        return [None if value is None else next(known) for value in values]
    source = source_dtype.kind
    if dtype.kind is Kind.BOOL:
        return list(map(bool, values))
    if dtype.kind is Kind.COMPLEX:
        return _exact(values, dtype)
    if source is Kind.COMPLEX:
        values = [value.real for value in values]
    if dtype.kind is Kind.FLOAT:
        return _exact(values, dtype)
    if source <= Kind.INT:
        return _wrapped(list(map(int, values)), dtype)
    low, high = integer_range(dtype)
    if not all(isfinite(value) and low <= int(value) <= high for value in values):
        raise Unspecified(Why.INEXACT)
    return list(map(int, values))


def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of an integer dtype."""
    count = 1 << 8 * dtype.itemsize
    return (0, count - 1) if dtype is uint8 else (-count // 2, count // 2 - 1)


def _wrapped(values: list[int], dtype: DType) -> list[int]:
    low, high = integer_range(dtype)
    if not values or (low <= min(values) and max(values) <= high):
        return values
    return [(value - low) % (high - low + 1) + low for value in values]


def _exact(values: Sequence[Any], dtype: DType) -> list[Any]:
    try:
        held = list(dtype.decode(dtype.encode(values)))
    except OverflowError:
        raise Unspecified(Why.INEXACT) from None
    if held != values and any(kept != value == value for kept, value in zip(held, values)):
        raise Unspecified(Why.INEXACT)
    return held
