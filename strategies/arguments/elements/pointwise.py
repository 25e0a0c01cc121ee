"""Arguments for the pointwise ops."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.dtypes import DType, Kind, bool_, float32, uint8
from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.layout.overlap import may_repeat
from stridecheck.reference_impl.layout.pointwise import broadcast_shape
from stridecheck.reference_impl.ops.elements.exact import part_dtype
from stridecheck.reference_impl.promotion import result_type
from stridecheck.reference_impl.registry import Form
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.elements.operands import (
    NOT_BOOL,
    NOT_COMPLEX,
    REAL_NUMBERS,
    of_kinds,
)
from stridecheck.strategies.arguments.elements.writes import divisor, factor, with_alpha
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft


def _other(d: Draft, x: Tensor, dtypes: Sequence[DType] | None = None) -> Any:
    """A number or a tensor that broadcasts with x."""
    if d.below(5) < 2:
        if d.one_in(6) and (dtypes is None or x.dtype.kind < Kind.FLOAT):
            return operands.number_of_higher_kind(d, x.dtype)
        return operands.number(d, x.dtype)
    return operands.broadcasting(d, x, operands.companion(d, x, dtypes))


def _pair(d: Draft, dtypes: Sequence[DType] | None = None) -> tuple[Any, Any]:
    x = operands.computable(d, dtypes)
    other = _other(d, x, dtypes)
    return (other, x) if d.one_in(4) else (x, other)


def _out(d: Draft, args: Sequence[Any], dtype: DType, casts: bool) -> dict[str, Tensor]:
    """Sometimes a destination: a new one, an operand, or a view of an operand's storage."""
    if not d.one_in(5):
        return {}
    tensors = [x for x in args if type(x) is Tensor]
    shape = _shape(args)
    x = d.pick(tensors)
    if x.dtype is dtype and d.one_in(3):
        if d.one_in(5):
            return {"out": operands.alias(d, x, shape if d.one_in(2) else (0,))}
        if x.shape == shape and not may_repeat(x.layout):
            return {"out": x}
    if casts and d.one_in(4):
        dtype = d.dtype(of_kinds(*list(Kind)[dtype.kind :]))
    return {"out": operands.destination(d, shape, dtype)}


def _shape(args: Sequence[Any]) -> Shape:
    return broadcast_shape([x.shape for x in args if type(x) is Tensor])


def _finish(d: Draft, args: Sequence[Any], dtype: DType, casts: bool = True, **kwargs: Any) -> Call:
    return call(*args, **kwargs, **_out(d, args, operands.allowed(d, dtype), casts))


def _refused(d: Draft, lacks: Sequence[DType] = (), result: DType | None = None) -> Call:
    """A binary call with clashing shapes, a dtype that the op lacks, or a bad destination."""
    way = d.below(4 if lacks else 3)
    if way == 3:
        x = d.tensor(dtypes=lacks)
        return call(x, x)
    if way == 2:
        out, x = operands.shifted(d)
        return call(x, x, out=out)
    x = d.tensor()
    if way == 1:
        return call(x, x, out=operands.bad_out(d, x.shape, result or x.dtype))
    return call(x, d.operand(operands.clashing(d, x.shape), x.dtype))


@arguments("add", weight=7)
def add(d: Draft) -> Call:
    if d.invalid and d.one_in(4):
        return call(d.tensor(dtypes=of_kinds(Kind.INT)), 1, alpha=d.pick((0.5, True, 1j)))
    if d.invalid:
        return _refused(d)
    pair = _pair(d)
    dtype = result_type(pair)
    return _finish(d, pair, dtype, **with_alpha(d, dtype))


@arguments("sub", weight=2)
def sub(d: Draft) -> Call:
    if d.invalid:
        return _refused(d, [bool_])
    pair = _pair(d, NOT_BOOL)
    dtype = result_type(pair)
    return _finish(d, pair, dtype, **with_alpha(d, dtype))


@arguments("mul", weight=5)
def mul(d: Draft) -> Call:
    if d.invalid:
        return _refused(d)
    x = operands.computable(d)
    pair = d.shuffled([x, factor(d, x, _other(d, x))])
    return _finish(d, pair, result_type(pair))


@arguments("floor_divide", weight=4)
def floor_divide(d: Draft) -> Call:
    if d.invalid and d.one_in(4):
        return call(d.tensor(dtypes=of_kinds(Kind.INT)), 0)
    if d.invalid:
        return _refused(d, of_kinds(Kind.BOOL, Kind.COMPLEX))
    x, other = _pair(d, REAL_NUMBERS)
    pair = (x, divisor(d, other))
    return _finish(d, pair, result_type(pair))


@arguments("copysign", weight=2)
def copysign(d: Draft) -> Call:
    if d.invalid:
        return _refused(d, of_kinds(Kind.COMPLEX), float32)
    x = operands.computable(d, NOT_COMPLEX)
    other = _other(d, x, NOT_COMPLEX)
    if type(other) is Tensor and other.dtype is x.dtype and x.dtype.is_floating_point:
        other = operands.holding(d, other.shape, x.dtype, (-1.0, 1.0, -0.0, 0.0))
    dtype = result_type([x, other])
    return _finish(d, (x, other), dtype if dtype.is_floating_point else float32)


def _comparison(d: Draft, dtypes: Sequence[DType] | None) -> Call:
    operands.allowed(d, bool_)
    x, other = _pair(d, dtypes)
    if type(x) is not Tensor:
        return call(x, other).only(Form.OPERATOR)
    if type(other) is not Tensor and x.numel() and d.one_in(2):
        other = d.pick(x.elements())  # so that the result is not the same everywhere
    return _finish(d, (x, other), bool_)


@arguments("eq", "ne")
def equality(d: Draft) -> Call:
    return _refused(d, result=bool_) if d.invalid else _comparison(d, None)


@arguments("lt", "le", "gt", "ge")
def ordering(d: Draft) -> Call:
    return _refused(d, of_kinds(Kind.COMPLEX), bool_) if d.invalid else _comparison(d, NOT_COMPLEX)


def _refused_unary(d: Draft) -> Call:
    way = d.below(3)
    if way == 0:
        return call(d.tensor(dtypes=[bool_]))
    if way == 1:
        out, x = operands.shifted(d, REAL_NUMBERS)
        return call(x, out=out)
    x = d.tensor(dtypes=REAL_NUMBERS)
    return call(x, out=operands.bad_out(d, x.shape, x.dtype))


@arguments("neg", weight=4)
def neg(d: Draft) -> Call:
    if d.invalid:
        return _refused_unary(d)
    x = operands.computable(d, NOT_BOOL)
    return _finish(d, (x,), x.dtype, casts=False)


@arguments("abs", weight=2)
def absolute(d: Draft) -> Call:
    if d.invalid:
        return _refused_unary(d)
    x = operands.computable(d, NOT_BOOL)
    if not x.dtype.is_complex:
        return _finish(d, (x,), x.dtype, casts=False)
    real = operands.allowed(d, part_dtype(x.dtype))
    x = operands.holding(d, x.shape, x.dtype, (3 + 4j, -2, 1j, 12 - 5j, 0))  # whole magnitudes
    if d.one_in(4):
        x = d.derive("conj", x)
    return _finish(d, (x,), d.pick((real, x.dtype)), casts=False)


@arguments("where", weight=3)
def where(d: Draft) -> Call:
    if d.invalid:
        x = d.tensor(dtypes=[dtype for dtype in NOT_BOOL if dtype is not uint8])
        way = d.below(3)
        condition = (
            x
            if way == 0
            else d.operand(operands.clashing(d, x.shape) if way == 1 else x.shape, bool_)
        )
        out = {"out": operands.bad_out(d, x.shape, x.dtype)} if way == 2 else {}
        return call(condition, x, x, **out).only(Form.FUNCTION)
    x, other = _pair(d)
    condition = d.operand(operands.narrower(d, _shape((x, other))), bool_)
    if type(x) is Tensor and d.one_in(4):
        return call(x, condition, other).only(Form.METHOD)
    if type(x) is not Tensor or type(other) is not Tensor:
        return call(condition, x, other).only(Form.FUNCTION)
    return _finish(d, (condition, x, other), result_type([x, other]), casts=False).only(
        Form.FUNCTION
    )


@arguments("equal", weight=2)
def equal(d: Draft) -> Call:
    x = operands.computable(d)
    way = d.below(4)
    if way == 0:
        return call(x, d.derive("clone", x))
    if way == 3:
        other = operands.alias(d, x, x.shape)
        return call(x, other if operands.is_known(other) else x)
    if way == 1:
        return call(x, operands.computable(d, [x.dtype]))
    return call(x, operands.beside(d, x, x.shape, operands.companion(d, x)))
