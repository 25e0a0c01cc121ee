"""Converting values between dtypes."""

import struct
from collections.abc import Sequence
from functools import cache
from math import inf, isfinite
from sys import float_info
from typing import Any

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
    int64,
    uint8,
)
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.storage import all_known

Number = bool | int | float | complex

_HOLDS: dict[type, DType] = {bool: bool_, int: int64, float: float64, complex: complex128}
LARGEST = {
    float64: float_info.max,
    complex128: float_info.max,
    float16: 65504.0,
    bfloat16: (2 - 2**-7) * 2**127,
    float32: (2 - 2**-23) * 2**127,
    complex64: (2 - 2**-23) * 2**127,
}


def cast(values: Sequence[Any], source_dtype: DType, dtype: DType) -> list[Any]:
    """Values as `dtype` holds them. None, an unknown value, passes through.

    Integers wrap, a float is truncated to an integer, and a complex number gives its real part.
    A float that would have to be rounded, or is out of range, has no specified result.
    """
    if source_dtype is dtype:
        return list(values)
    if not all_known(values) and None in values:
        known = iter(cast([value for value in values if value is not None], source_dtype, dtype))
        return [None if value is None else next(known) for value in values]
    if dtype is bool_:
        return list(map(bool, values))
    if dtype.is_complex:
        return _exact(values, dtype)
    if source_dtype.is_complex:
        values = [value.real for value in values]
    if dtype.is_floating_point:
        return _exact(values, dtype)
    if source_dtype.is_integral:
        return wrapped(list(map(int, values)), dtype)
    low, high = integer_range(dtype)
    if not all(isfinite(value) and low <= int(value) <= high for value in values):
        raise Unspecified(Why.OUT_OF_RANGE)
    return list(map(int, values))


def number_dtype(value: Any) -> DType:
    """The dtype that holds a Python number as it is."""
    dtype = _HOLDS.get(type(value))
    if dtype is None:
        raise TypeError(f"expected a number, not {type(value).__name__}")
    if dtype is int64 and not -(2**63) <= value < 2**64:
        raise OverflowError(f"{value} does not fit in 64 bits")
    return dtype


def cast_number(value: Number, dtype: DType) -> Any:
    """A Python number as `dtype` holds it. An integer wraps."""
    source = number_dtype(value)
    if source is int64 and dtype.kind is Kind.INT:
        return wrapped([int(value.real)], dtype)[0]
    return cast([value], source, dtype)[0]


def fit_number(value: Number, dtype: DType) -> Any:
    """A Python number as `dtype` holds it, refused if it is out of range or would lose an
    imaginary part. The one exception is that uint8 takes integers down to -255, and wraps."""
    source = number_dtype(value)
    if dtype.kind is Kind.BOOL:
        return bool(value)
    if dtype.kind is Kind.INT:
        low, high = integer_range(dtype)
        fits = (-high if dtype is uint8 and source is int64 else low) <= value.real <= high
    else:
        largest = LARGEST[dtype]
        fits = not any(largest < abs(part) < inf for part in (value.real, value.imag))
    if not fits or (value.imag and dtype.kind is not Kind.COMPLEX):
        raise RuntimeError(f"the number {value} does not fit in {dtype.name}")
    return cast_number(value, dtype)


def fit_lone_number(value: Number, dtype: DType) -> Any:
    """As `fit_number`, for a tensor of one element. A two-byte float then has no range check."""
    if dtype is float16 or dtype is bfloat16:
        return cast_number(fit_number(value, float64), dtype)
    return fit_number(value, dtype)


@cache
def integer_range(dtype: DType) -> tuple[int, int]:
    """The least and the greatest value of an integer dtype."""
    count = 1 << 8 * dtype.itemsize
    return (0, count - 1) if dtype is uint8 else (-count // 2, count // 2 - 1)


def wrapped(values: list[int], dtype: DType) -> list[int]:
    low, high = integer_range(dtype)
    if not values or (low <= min(values) and max(values) <= high):
        return values
    return [(value - low) % (high - low + 1) + low for value in values]


def holds(dtype: DType, values: Sequence[Any]) -> bool:
    """Whether a float dtype needs to round none of them."""
    try:
        _exact(values, dtype)
    except Unspecified:
        return False
    return True


def _exact(values: Sequence[Any], dtype: DType) -> list[Any]:
    try:
        held = list(dtype.decode(dtype.encode(values)))
    except (OverflowError, struct.error):
        raise Unspecified(Why.INEXACT) from None
    if held != values and any(kept != value == value for kept, value in zip(held, values)):
        raise Unspecified(Why.INEXACT)
    return held
