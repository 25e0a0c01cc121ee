"""Matrix products, convolution and normalisation."""

from functools import partial

from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.unmodelled.subjects import (
    beside,
    positions,
    scrambled,
    subject,
)
from stridecheck.strategies.draft import Draft


@arguments("mm")
def mm(d: Draft) -> Call:
    x = subject(d, (2,))
    return call(x, beside(d, x, (x.shape[1], d.between(1, 4))))


@arguments("bmm")
def bmm(d: Draft) -> Call:
    x = subject(d, (3,))
    return call(x, beside(d, x, (x.shape[0], x.shape[2], d.between(1, 4))))


@arguments("matmul", weight=2)
def matmul(d: Draft) -> Call:
    x = subject(d, (1, 2, 3, 4))
    columns = () if d.one_in(4) else (d.between(1, 4),)
    batch = x.shape[:-2] if columns and d.one_in(2) else ()
    return call(x, beside(d, x, (*batch, x.shape[-1], *columns)))


@arguments("addmm")
def addmm(d: Draft) -> Call:
    x, y = mm(d).args
    return call(beside(d, x, (x.shape[0], y.shape[1])[d.below(2) :]), x, y)


@arguments("nn.functional.linear")
def linear(d: Draft) -> Call:
    x, features = subject(d, (1, 2, 3)), d.between(1, 4)
    bias = [beside(d, x, (features,))] if d.one_in(2) else []
    return call(x, beside(d, x, (features, x.shape[-1])), *bias)


def _convolution(d: Draft, dims: int) -> Call:
    x = subject(d, (dims + 2,))
    kernel = tuple(d.between(1, min(size, 3)) for size in x.shape[2:])
    weight = scrambled(d, (d.between(1, 3), x.shape[1], *kernel), x.dtype, small=True)
    return call(x, weight, **{key: n for key, n in (("padding", 1), ("stride", 2)) if d.one_in(3)})


for _dims in (1, 2):
    arguments(f"nn.functional.conv{_dims}d")(partial(_convolution, dims=_dims))


@arguments("nn.functional.embedding")
def embedding(d: Draft) -> Call:
    table = subject(d, (2,))
    return call(positions(d, (d.between(1, 3), 2)[: d.between(1, 2)], len(table)), table)


@arguments("softmax", "log_softmax", "nn.functional.normalize")
def shares(d: Draft) -> Call:
    x = subject(d, small=True)
    return call(x, dim=d.dim(x.ndim))


@arguments("nn.functional.layer_norm", weight=2)
def layer_norm(d: Draft) -> Call:
    x = subject(d)
    shape = x.shape[-d.between(1, min(x.ndim, 2)) :]
    return call(x, shape, *(beside(d, x, shape) for _ in range(d.below(3))))


@arguments("nn.functional.group_norm")
def group_norm(d: Draft) -> Call:
    x = subject(d, (3, 4, 5))
    groups = d.pick([n for n in (1, 2, 3) if x.shape[1] % n == 0])
    return call(x, groups, *(beside(d, x, x.shape[1:2]) for _ in range(2 * d.below(2))))


@arguments("nn.functional.batch_norm")
def batch_norm(d: Draft) -> Call:
    x = subject(d, (2, 3, 4, 5))
    scales = [beside(d, x, x.shape[1:2]) for _ in range(2 * d.below(2))]
    return call(x, None, None, *scales, training=True)
