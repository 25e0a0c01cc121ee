"""Arguments for the ops that make a tensor from nothing."""

from math import prod
from typing import Any

from stridecheck.reference_impl.dtypes import DTYPES, DType, Kind, float32, int64, uint8
from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.literals import Number, natural_dtype
from stridecheck.strategies.arguments.common import changed, memory_format
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.windows import spoil_layout
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import draw_layout, draw_shape

_COUNTING = [dtype for dtype in DTYPES.values() if dtype.kind in (Kind.INT, Kind.FLOAT)]


def _dtype(d: Draft, dtype: DType, default: DType) -> dict[str, Any]:
    return {} if dtype is default and not d.one_in(4) else {"dtype": dtype}


def _shape(d: Draft) -> Shape:
    return changed(d, draw_shape(d), -d.between(1, 2)) if d.invalid else d.shape()


def _number(d: Draft, dtype: DType, whole: int) -> Number:
    """A number of the dtype's kind, or sometimes of another, that the dtype holds."""
    kind = Kind(d.below(max(dtype.kind, Kind.FLOAT) + 1)) if d.one_in(5) else dtype.kind
    if dtype is uint8:
        whole = abs(whole)
    return (whole % 2 == 1, whole, whole + 0.5, complex(whole, whole + 1))[kind]


@arguments("arange", weight=2)
def arange(d: Draft) -> Call:
    dtype = d.dtype(None if d.invalid else _COUNTING)
    unit = d.pick((1.0, 0.5, 1.5)) if d.one_in(2 if dtype.kind is Kind.FLOAT else 8) else 1
    given = d.pick((1, 2, 3, 3))
    start = d.between(-3, 5) * unit if given > 1 else 0
    step = d.pick((2, 1, 3, -1, -2, -3)) * unit if given > 2 else 1
    end = start + d.pick((4, 6, 1, 2, 3, 5, 7, 0)) * unit * (1 if step > 0 else -1)
    if d.invalid and dtype in _COUNTING:
        given, step = 3, d.pick((0, -step))
    bounds = (end,) if given == 1 else (start, end, step)[:given]
    return call(*bounds, **_dtype(d, dtype, natural_dtype(bounds)))


def _nested(numbers: list[Any], shape: Shape) -> Any:
    if not shape:
        return numbers[0]
    step = prod(shape[1:])
    return [_nested(numbers[row * step : (row + 1) * step], shape[1:]) for row in range(shape[0])]


@arguments("tensor")
def tensor(d: Draft) -> Call:
    dtype = d.dtype()
    if d.invalid:
        too_large = [[1 << 40]] if dtype.kind is Kind.INT and dtype is not int64 else []
        return call(d.pick(([[1, 2], [3]], [[1], 2], [1, [2]], *too_large)), dtype=dtype)
    shape = tuple(min(size, 3) for size in draw_shape(d, range(4)))
    first = d.between(-2, 3)
    numbers = [_number(d, dtype, first + at) for at in range(prod(shape))]
    return call(_nested(numbers, shape), **_dtype(d, dtype, natural_dtype(numbers)))


@arguments("zeros", "ones")
def of_shape(d: Draft) -> Call:
    shape, dtype = _shape(d), _dtype(d, d.dtype(), float32)
    way = d.below(4)
    if way == 3:
        return call(size=shape, **dtype)
    return call(*shape, **dtype) if shape and way < 2 else call(shape, **dtype)


@arguments("full", weight=2)
def full(d: Draft) -> Call:
    dtype = d.dtype()
    value = _number(d, dtype, d.wide_number(dtype) or d.between(-2, 9))
    return call(_shape(d), value, **_dtype(d, dtype, natural_dtype([value])))


@arguments("empty", weight=2)
def empty(d: Draft) -> Call:
    shape = _shape(d) if d.one_in(2) else draw_shape(d)
    named = _dtype(d, d.dtype(), float32) | memory_format(d, len(shape), preserve=False)
    return call(shape, **named)


@arguments("empty_strided")
def empty_strided(d: Draft) -> Call:
    layout = draw_layout(d, draw_shape(d))
    sizes, strides, _ = spoil_layout(d, layout) if d.invalid else layout
    return call(sizes, strides, **_dtype(d, d.dtype(), float32))
