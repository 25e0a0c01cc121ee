"""Arguments for the ops that change elements in place."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.dtypes import DType, Kind, bool_
from stridecheck.reference_impl.layout.overlap import is_broadcast
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.elements.operands import (
    NOT_BOOL,
    NOT_COMPLEX,
    REAL_NUMBERS,
    of_kinds,
)
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import draw_shape


def receiver_and_source(
    d: Draft, dtypes: Sequence[DType] | None = None, *, any_kind: bool = False
) -> tuple[Tensor, Tensor]:
    """A destination, and a tensor that broadcasts to it. Often the two share a storage."""
    x = operands.writable(d, dtypes)
    if d.one_in(5):
        return operands.two_parts(d, x)
    shape = operands.narrower(d, x.shape)
    if d.one_in(12):
        return x, operands.alias(d, x, shape)
    dtype = operands.companion(d, x, dtypes)
    return x, operands.beside(
        d, x, shape, dtype if any_kind or dtype.kind <= x.dtype.kind else x.dtype
    )


def refused_pair(d: Draft, dtypes: Sequence[DType] | None = None) -> tuple[Tensor, Tensor]:
    """A destination and a source that every elementwise write refuses."""
    way = d.below(4)
    if way == 0:
        return operands.shifted(d, dtypes)
    x = d.tensor(dtypes=dtypes)
    if way == 1:
        x = x if is_broadcast(x.layout) else operands.broadcast(d, x.shape, x.dtype)
        return x, operands.fresh(d, x.shape, x.dtype)
    shape = operands.wider(d, x.shape) if way == 2 else operands.clashing(d, x.shape)
    return x, d.operand(shape, x.dtype)


def _update(d: Draft, dtypes: Sequence[DType] | None = None) -> tuple[Tensor, Any]:
    if d.invalid and d.one_in(4):
        x = d.tensor(dtypes=of_kinds(Kind.BOOL, Kind.INT))
        return x, 0.5
    if d.invalid:
        return refused_pair(d, dtypes)
    if d.one_in(2):
        return receiver_and_source(d, dtypes)
    x = operands.writable(d, dtypes)
    return x, operands.number(d, x.dtype)


@arguments("fill_", weight=5)
def fill_(d: Draft) -> Call:
    if d.invalid and d.one_in(2):
        return call(d.tensor(dtypes=of_kinds(Kind.INT)), d.pick((1e30, 1j, 2**63)))
    x = d.tensor()
    if d.invalid and d.one_in(2):
        return call(operands.broadcast(d, x.shape, x.dtype), d.operand((), x.dtype))
    if d.invalid:
        return call(x, d.operand((1,), x.dtype))
    if d.one_in(5) and not is_broadcast(x.layout):
        inside = x.numel() and d.one_in(2)
        return call(
            x, operands.alias(d, x, ()) if inside else d.operand((), operands.companion(d, x))
        )
    return call(x, operands.number(d, x.dtype))


@arguments("zero_", weight=3)
def zero_(d: Draft) -> Call:
    if d.invalid:  # a conjugate view is written through a copy, which minds a stride of 0
        x = operands.broadcast(d, (2, *draw_shape(d, range(3))), d.dtype(of_kinds(Kind.COMPLEX)))
        return call(d.derive("conj", x))
    return call(d.tensor())


@arguments("copy_", weight=5)
def copy_(d: Draft) -> Call:
    if d.invalid:
        return call(*refused_pair(d))
    if d.one_in(15):  # the elements that share an address are given one value
        x = operands.overlapping(d, d.dtype())
        return call(x, d.input(x.layout, x.dtype))
    x, source = receiver_and_source(d, any_kind=True)
    if d.one_in(20):
        return call(x, operands.number(d, x.dtype))
    return call(x, source, non_blocking=True) if d.one_in(20) else call(x, source)


def with_alpha(d: Draft, dtype: DType) -> dict[str, Any]:
    return {"alpha": operands.number(d, dtype)} if d.one_in(5) else {}


@arguments("add_", weight=6)
def add_(d: Draft) -> Call:
    x, other = _update(d)
    return call(x, other, **with_alpha(d, x.dtype))


@arguments("sub_", weight=2)
def sub_(d: Draft) -> Call:
    if d.invalid and d.one_in(4):
        return call(d.tensor(), True)
    x, other = _update(d, NOT_BOOL)
    return call(x, other, **with_alpha(d, x.dtype))


def factor(d: Draft, x: Tensor, other: Any) -> Any:
    """Two-byte floats hold few products exactly, and so are multiplied by powers of two."""
    narrow = [
        y.dtype
        for y in (x, other)
        if type(y) is Tensor and y.dtype.is_floating_point and y.dtype.itemsize == 2
    ]
    if not narrow:
        return other
    if type(other) is Tensor:
        return operands.holding(d, other.shape, other.dtype, (2, 1, 0))
    return d.pick((2, -1, 0.5, 0))


@arguments("mul_", weight=3)
def mul_(d: Draft) -> Call:
    x, other = _update(d)
    return call(x, other if d.invalid else factor(d, x, other))


def divisor(d: Draft, other: Any) -> Any:
    """`other`, or a substitute for it if it holds a zero."""
    if type(other) is not Tensor:
        return other or 2
    if 0 in other.elements():
        return operands.holding(d, other.shape, other.dtype, (1, 2, 3, 4))
    return other


@arguments("floor_divide_")
def floor_divide_(d: Draft) -> Call:
    x, other = _update(d, REAL_NUMBERS)
    return call(x, other if d.invalid else divisor(d, other))


def _idempotent_receiver(d: Draft) -> Tensor:
    """Doing these ops twice changes nothing, so a tensor that overlaps itself is welcome."""
    if d.one_in(6):
        return operands.overlapping(d, d.dtype(REAL_NUMBERS))
    return d.tensor(
        dtypes=REAL_NUMBERS,
        where=lambda x: not is_broadcast(x.layout) and operands.is_known(x),
        otherwise=lambda: operands.fresh(d, d.shape(), d.dtype(REAL_NUMBERS)),
    )


def _refused_receiver(d: Draft) -> Tensor:
    if d.one_in(2):
        return d.tensor(dtypes=of_kinds(Kind.BOOL, Kind.COMPLEX))
    return operands.broadcast(d, (2, *draw_shape(d, range(3))), d.dtype())


@arguments("abs_")
def abs_(d: Draft) -> Call:
    return call(_refused_receiver(d) if d.invalid else _idempotent_receiver(d))


@arguments("clamp_", weight=2)
def clamp_(d: Draft) -> Call:
    low: Any
    if d.invalid:
        way = d.below(3)
        if way == 0:
            return call(d.tensor())
        return call(_refused_receiver(d), 1) if way == 1 else call(*_update(d, NOT_COMPLEX))
    if d.one_in(3):
        x, low = receiver_and_source(d, NOT_COMPLEX)
        if x.dtype is bool_ or d.one_in(2):
            return call(x, low) if d.one_in(2) else call(x, max=low)
        return call(x, low, operands.beside(d, x, operands.narrower(d, x.shape), x.dtype))
    x = _idempotent_receiver(d)
    low, high = operands.number(d, x.dtype), operands.number(d, x.dtype) + d.below(20)
    return d.pick((call(x, low, high), call(x, low), call(x, max=high), call(x, None, high)))
