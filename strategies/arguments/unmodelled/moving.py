"""Ops that pad, mask, repeat or scatter elements."""

from stridecheck.reference_impl.layout.core import replaced
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.unmodelled.subjects import (
    NUMBERS,
    positions,
    subject,
    written,
)
from stridecheck.strategies.draft import Draft


@arguments("tril", "triu", "rot90")
def of_matrices(d: Draft) -> Call:
    return call(subject(d, (2, 3, 4), NUMBERS), d.between(-1, 2))


@arguments("tril_")
def triangle_in_place(d: Draft) -> Call:
    return call(written(d, NUMBERS), d.between(-1, 1))


@arguments("nn.functional.pad", weight=2)
def pad(d: Draft) -> Call:
    x = subject(d, (2, 3, 4))
    mode = d.pick(("constant", "constant", "replicate", "reflect", "circular"))
    dims = d.between(1, x.ndim) if mode == "constant" else max(x.ndim - 2, 1)
    return call(x, tuple(d.pick((0, 1, 1, -1)) for _ in range(2 * dims)), mode)


@arguments("repeat_interleave")
def repeat_interleave(d: Draft) -> Call:
    x = subject(d, dtypes=NUMBERS)
    return call(x, d.between(1, 3), d.dim(x.ndim))


@arguments("index_add", "index_add_")
def index_add(d: Draft) -> Call:
    x, count = written(d, NUMBERS), d.between(1, 3)
    dim = d.below(x.ndim)
    source = operands.beside(d, x, replaced(x.shape, dim, count), x.dtype)
    return call(x, dim, positions(d, (count,), x.shape[dim]), source)


@arguments("scatter_add", "scatter_add_")
def scatter_add(d: Draft) -> Call:
    x = written(d, NUMBERS)
    dim = d.below(x.ndim)
    shape = replaced(x.shape, dim, d.between(1, 2))
    return call(x, dim, positions(d, shape, x.shape[dim]), operands.fresh(d, shape, x.dtype))
