"""Arithmetic on columns of values. Integers wrap; a float that needs rounding is unspecified."""

import cmath
from collections.abc import Sequence
from math import isfinite
from operator import add, mul, sub
from typing import Any

from stridecheck.reference_impl.casting import LARGEST, cast, holds, wrapped
from stridecheck.reference_impl.dtypes import DType, Kind, complex64, complex128, float32, float64
from stridecheck.reference_impl.errors import Unspecified, Why

Column = Sequence[Any]

_SIGNIFICANT_BITS = {"float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}


def part_dtype(dtype: DType) -> DType:
    """The dtype of each half of a complex number."""
    return float32 if dtype is complex64 else float64


def narrowed(values: Column, dtype: DType) -> list[Any]:
    """Python's integers or floats, as `dtype` holds them."""
    if dtype.kind is Kind.INT:
        return wrapped(list(values), dtype)
    return cast(values, float64, dtype)


def plus(xs: Column, ys: Column, dtype: DType) -> list[Any]:
    sums = list(map(add, xs, ys))
    if dtype.kind >= Kind.FLOAT and not (_undoes(sums, xs, ys) and _undoes(sums, ys, xs)):
        for x, y, result in zip(xs, ys, sums):
            if (result - x != y or result - y != x) and cmath.isfinite(x) and cmath.isfinite(y):
                raise Unspecified(Why.INEXACT)
    return cast(sums, complex128, dtype) if dtype.is_complex else narrowed(sums, dtype)


def _undoes(sums: Column, xs: Column, ys: Column) -> bool:
    return list(map(sub, sums, xs)) == ys


def times(xs: Column, ys: Column, dtype: DType) -> list[Any]:
    if dtype.is_complex:
        part = part_dtype(dtype)
        (a, b), (c, d) = _parts(xs), _parts(ys)
        real = plus(times(a, c, part), [-value for value in times(b, d, part)], part)
        return list(map(complex, real, plus(times(a, d, part), times(b, c, part), part)))
    products = list(map(mul, xs, ys))
    # The product of two narrower floats always fits in a Python float.
    narrow = dtype is not float64 or (holds(float32, xs) and holds(float32, ys))
    if not narrow and not all(map(_is_product, products, xs, ys)):
        raise Unspecified(Why.INEXACT)
    return narrowed(products, dtype)


def total(values: Column, dtype: DType) -> Any:
    """A sum, provided that it is exact however its terms are grouped."""
    if dtype.is_complex:
        return complex(*[total(part, part_dtype(dtype)) for part in _parts(values)])
    if dtype.kind is Kind.FLOAT and not sums_exactly(values, dtype):
        raise Unspecified(Why.INEXACT)
    return narrowed([sum(values, 0.0 if dtype.kind is Kind.FLOAT else 0)], dtype)[0]


def sums_exactly(values: Column, dtype: DType) -> bool:
    """Whether every partial sum is a small enough multiple of one power of two."""
    most_whole = min(1 << _SIGNIFICANT_BITS[dtype.name], 2**52)
    if sum(map(abs, values)) <= most_whole and all(map(float.is_integer, map(float, values))):
        return True
    ratios = [abs(value).as_integer_ratio() for value in values if value and isfinite(value)]
    if not ratios:
        return True
    scale = max([denominator for _, denominator in ratios])
    multiples = [numerator * scale // denominator for numerator, denominator in ratios]
    unit: int = min([multiple & -multiple for multiple in multiples])
    most: int = sum(multiples)
    return most <= unit << _SIGNIFICANT_BITS[dtype.name] and most <= int(LARGEST[dtype]) * scale


def _parts(values: Column) -> tuple[Column, Column]:
    return [value.real for value in values], [value.imag for value in values]


def _is_product(product: float, x: float, y: float) -> bool:
    if not isfinite(product):
        return not (isfinite(x) and isfinite(y))
    (a, b), (c, d), (e, f) = x.as_integer_ratio(), y.as_integer_ratio(), product.as_integer_ratio()
    return a * c * f == e * b * d
