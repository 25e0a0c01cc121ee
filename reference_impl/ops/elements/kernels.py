"""What each pointwise op does to values.

A kernel is given the dtype in which the operands meet. It refuses one that it does not support,
or returns a function from columns of values to a column of results.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from operator import eq, ne
from typing import Any

from stridecheck.reference_impl.casting import Number, fit_number, number_dtype
from stridecheck.reference_impl.dtypes import DType, Kind
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.ops.elements.exact import Column, narrowed, part_dtype, plus, times
from stridecheck.reference_impl.versions import Change

Compute = Callable[..., list[Any]]
Kernel = Callable[[DType], Compute]


def refuse_kinds(what: str, dtype: DType, *kinds: Kind) -> None:
    if dtype.kind in kinds:
        raise Change.NO_KERNEL_CLASS.raises(NotImplementedError)(
            f"{what} is not defined for {dtype.name}"
        )


def check_alpha(alpha: Number, dtype: DType) -> None:
    kind = number_dtype(alpha).kind
    if kind > max(dtype.kind, Kind.INT) or (kind is Kind.BOOL and dtype.kind is not Kind.BOOL):
        raise RuntimeError(f"alpha={alpha} is the wrong kind of number for {dtype.name}")


def add(alpha: Number, subtract: bool = False) -> Kernel:
    def kernel(dtype: DType) -> Compute:
        check_alpha(alpha, dtype)
        factor = fit_number(-alpha if subtract else alpha, dtype)
        if factor == 1 and not dtype.is_complex:  # times 1+0j can change the sign of a zero
            return lambda xs, ys: plus(xs, ys, dtype)
        return lambda xs, ys: plus(xs, times([factor] * len(ys), ys, dtype), dtype)

    return kernel


def multiply(dtype: DType) -> Compute:
    return lambda xs, ys: times(xs, ys, dtype)


def negate(dtype: DType) -> Compute:
    """A zero part of a complex number gets either sign, so such an element is left unknown."""
    refuse_kinds("negation", dtype, Kind.BOOL)
    if dtype.is_complex:
        return lambda xs: [-x if x and x.real and x.imag else None for x in xs]
    if dtype.is_floating_point:
        return lambda xs: [None if x is None else -x for x in xs]
    return lambda xs: narrowed([-x for x in xs], dtype)


def absolute(dtype: DType) -> Compute:
    refuse_kinds("abs", dtype, Kind.BOOL)
    if dtype.is_complex:
        return lambda xs: narrowed(list(map(_modulus, xs)), part_dtype(dtype))
    return lambda xs: narrowed(list(map(abs, xs)), dtype)


@lru_cache(maxsize=256)
def _modulus(x: complex) -> float:
    modulus = math.hypot(x.real, x.imag)
    if (
        math.isinf(modulus)
        or Fraction(modulus) ** 2 != Fraction(x.real) ** 2 + Fraction(x.imag) ** 2
    ):
        raise Unspecified(Why.INEXACT)
    return modulus


def floor_divide(dtype: DType) -> Compute:
    refuse_kinds("floor_divide", dtype, Kind.BOOL, Kind.COMPLEX)

    def integers(xs: Column, ys: Column) -> list[Any]:
        if 0 in ys:
            raise RuntimeError("an integer cannot be divided by zero")
        return narrowed([x // y for x, y in zip(xs, ys)], dtype)

    def floats(xs: Column, ys: Column) -> list[Any]:
        # On the way, the remainder is taken from x, and that step must be exact too.
        pairs = [(x, y) for x, y in zip(xs, ys) if y and math.isfinite(x)]
        plus([x for x, _ in pairs], [-math.fmod(x, y) for x, y in pairs], dtype)
        quotients = [x // y if y else x * math.copysign(math.inf, y) for x, y in zip(xs, ys)]
        return narrowed(quotients, dtype)

    return integers if dtype.kind is Kind.INT else floats


def copysign(dtype: DType) -> Compute:
    refuse_kinds("copysign", dtype, Kind.COMPLEX)
    return lambda xs, ys: list(map(math.copysign, xs, ys))


def compare(relation: Callable[[Any, Any], bool]) -> Kernel:
    def kernel(dtype: DType) -> Compute:
        if relation not in (eq, ne):
            refuse_kinds("an ordering", dtype, Kind.COMPLEX)
        return lambda xs, ys: list(map(relation, xs, ys))

    return kernel


def clamp_to_numbers(low: Number | None, high: Number | None) -> Kernel:
    """The upper bound is applied last, so it wins where the two cross."""

    def kernel(dtype: DType) -> Compute:
        refuse_kinds("clamp_ between numbers", dtype, Kind.BOOL)
        least = -math.inf if low is None else fit_number(low, dtype)
        most = math.inf if high is None else fit_number(high, dtype)
        if least != least or most != most:
            raise Unspecified(Why.UNKNOWN_VALUE)
        return lambda xs: [min(max(x, least), most) for x in xs]

    return kernel


def clamp_to_tensors(has_low: bool, has_high: bool) -> Kernel:
    """Where zeros of different signs meet, either may win, so that element is left unknown."""
    limits = [max] * has_low + [min] * has_high

    def clamp(x: Any, *bounds: Any) -> Any:
        other = x
        for limit, bound in zip(limits, bounds):
            x, other = limit(x, bound), limit(bound, other)
        return x if x or repr(x) == repr(other) else None

    def kernel(dtype: DType) -> Compute:
        if has_low and has_high:
            refuse_kinds("clamp_ between two tensors", dtype, Kind.BOOL)
        return lambda *columns: list(map(clamp, *columns))

    return kernel
