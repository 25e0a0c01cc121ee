"""Pointwise ops that round, and ops that hand their operand back when they have nothing to do."""

from stridecheck.reference_impl.dtypes import bool_
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.unmodelled.subjects import NUMBERS, beside, subject, written
from stridecheck.strategies.draft import Draft


@arguments("sin", "tanh", "relu", "nn.functional.gelu")
def unary(d: Draft) -> Call:
    return call(subject(d, small=True))


@arguments("sin_", "relu_")
def unary_in_place(d: Draft) -> Call:
    return call(written(d))


@arguments("div", "maximum")
def binary(d: Draft) -> Call:
    x = subject(d)
    return call(x, beside(d, x, operands.narrower(d, x.shape)))


@arguments("addcmul_")
def accumulate(d: Draft) -> Call:
    x = written(d)
    return call(x, *(operands.beside(d, x, operands.narrower(d, x.shape), x.dtype) for _ in "ab"))


@arguments("masked_fill", "masked_fill_")
def masked_fill(d: Draft) -> Call:
    x = written(d, NUMBERS)
    return call(x, operands.holding(d, operands.narrower(d, x.shape), bool_, (False, True)), 0)


@arguments("nn.functional.dropout", weight=2)
def disabled_dropout(d: Draft) -> Call:
    return call(subject(d), *d.pick(((0.5, False), (0.0, True))))


@arguments("atleast_2d")
def atleast_2d(d: Draft) -> Call:
    return call(subject(d, (0, 1, 2, 3), NUMBERS))
