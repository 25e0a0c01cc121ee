"""Python numbers and nested lists, as the elements of a new tensor."""

import struct
from collections.abc import Sequence
from math import copysign, inf, isfinite
from typing import Any

from stridecheck.reference_impl.casting import cast, integer_range
from stridecheck.reference_impl.dtypes import (
    DType,
    Kind,
    bfloat16,
    bool_,
    complex64,
    float32,
    int64,
)
from stridecheck.reference_impl.layout import Shape

Number = bool | int | float | complex

_WIDEST_FIRST = {complex: complex64, float: float32, int: int64, bool: bool_}


def flatten_nested(data: Any) -> tuple[Shape, list[Any]]:
    """The shape, read along the first item at each depth, and the numbers in row-major order."""
    shape: list[int] = []
    items = [data]
    while items and isinstance(items[0], list | tuple | range):
        shape.append(len(items[0]))
        for item in items if shape[-1] else ():
            if len(item) != shape[-1]:
                raise ValueError(f"rows of {shape[-1]} and {len(item)} items do not form a tensor")
        items = [inner for item in items for inner in item] if shape[-1] else []
    return tuple(shape), items


def natural_dtype(numbers: Sequence[Number]) -> DType:
    """The default dtype of the widest kind among the numbers. With none, it is float32."""
    kinds = set(map(type, numbers))
    if strangers := kinds - _WIDEST_FIRST.keys():
        raise TypeError(f"expected a number, not {min(kind.__name__ for kind in strangers)}")
    return next((dtype for kind, dtype in _WIDEST_FIRST.items() if kind in kinds), float32)


def stored(numbers: Sequence[Any], dtype: DType) -> list[Any]:
    """Numbers as `dtype` holds them. A float is rounded, and an integer must be in range."""
    if dtype.kind is Kind.BOOL:
        return list(map(bool, numbers))
    if dtype.kind is Kind.COMPLEX:
        if dtype is not complex64:
            return list(map(complex, numbers))
        return [complex(_nearest(z.real, float32), _nearest(z.imag, float32)) for z in numbers]
    if dtype.kind is Kind.FLOAT:
        return [_nearest(float(number), dtype) for number in numbers]
    low, high = integer_range(dtype)
    for number in numbers:
        # An unsigned dtype takes a negative int, and wraps it.
        if not (low or -high * (type(number) is int)) <= number <= high:
            refusal = ValueError if type(number) is int and abs(number) >> 63 else RuntimeError
            raise refusal(f"{number} is outside the range of {dtype.name}")
    return cast(list(map(int, numbers)), int64, dtype)


def _nearest(number: float, dtype: DType) -> float:
    """Round to the nearest, ties to even. The 16-bit dtypes go by way of float32."""
    if dtype.itemsize == 8 or not isfinite(number):
        return number
    try:
        packed = struct.pack("=f", number)
        if dtype is bfloat16:
            (bits,) = struct.unpack("=I", packed)
            packed = struct.pack("=I", (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000)
        nearest: float = dtype.decode(dtype.encode(struct.unpack("=f", packed)))[0]
    except OverflowError:
        return copysign(inf, number)
    return nearest
