"""Arguments for the ops that reorder dimensions."""

from stridecheck.strategies.arguments.common import (
    bad_dim,
    changed,
    some_dims,
    spoil_dims,
    with_sizes,
)
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft


@arguments("transpose", weight=3)
@arguments("transpose_", weight=2)
@arguments("swapaxes", "swapdims", "swapaxes_", "swapdims_")
def transpose(d: Draft) -> Call:
    x = d.tensor() if d.one_in(3) else d.tensor((2, 3, 4, 5))
    distinct = x.ndim > 1 and not d.one_in(8)
    dims = some_dims(d, x.ndim, 2) if distinct else [d.dim(x.ndim), d.dim(x.ndim)]
    return call(x, *(changed(d, dims, bad_dim(d, x.ndim)) if d.invalid else dims))


@arguments("permute", weight=4)
def permute(d: Draft) -> Call:
    x = d.tensor()
    dims = some_dims(d, x.ndim, x.ndim)
    if d.invalid:
        dims = d.pick((spoil_dims(d, dims, x.ndim), dims[1:] or [0, 1], [*dims, x.ndim]))
    return with_sizes(d, x, dims, "dims")


@arguments("movedim", weight=2)
@arguments("moveaxis")
def movedim(d: Draft) -> Call:
    x = d.tensor()
    several = d.one_in(2)
    count = d.below(x.ndim + 2) if several else 1
    ends = [some_dims(d, x.ndim, count), some_dims(d, x.ndim, count)]
    if d.invalid:
        end = d.below(2)
        longer = several and d.one_in(3)
        ends[end] = [*ends[end], 0] if longer else spoil_dims(d, ends[end], x.ndim)
    return call(x, *[tuple(dims) if several else dims[0] for dims in ends])


@arguments("t", weight=2)
@arguments("t_")
def t(d: Draft) -> Call:
    return call(d.tensor((3, 4, 5) if d.invalid else d.pick(((2,), (0, 1, 2)))))


@arguments("mT")
def transpose_matrices(d: Draft) -> Call:
    return call(d.tensor((1,) if d.invalid else (2, 3, 4, 5, 0)))
