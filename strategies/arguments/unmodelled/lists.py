"""The `foreach` ops, which optimisers use."""

from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.unmodelled.subjects import beside, subject, written
from stridecheck.strategies.draft import Draft


@arguments("_foreach_add", "_foreach_mul")
def pure(d: Draft) -> Call:
    xs = [subject(d) for _ in range(d.between(1, 2))]
    return call(xs, 2 if d.one_in(3) else [beside(d, x, x.shape) for x in xs])


@arguments("_foreach_add_", "_foreach_mul_", "_foreach_copy_")
def in_place(d: Draft) -> Call:
    xs = [written(d)]
    if d.one_in(2):
        xs.append(operands.fresh(d, xs[0].shape[::-1], xs[0].dtype))
    return call(xs, [_source(d, x) for x in xs])


def _source(d: Draft, x: Tensor) -> Tensor:
    """Often a copy of x in another order, which a compiler may fuse into the write."""
    movers = [op for op in ("flip", "roll") if op in d.vocabulary.ops]
    if movers and d.one_in(2):
        op, dim = d.pick(movers), d.below(x.ndim)
        return d.derive(op, x, (dim,)) if op == "flip" else d.derive(op, x, 1, dim)
    return operands.beside(d, x, x.shape, x.dtype)
