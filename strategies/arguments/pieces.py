"""Arguments for the ops that view a part of one dimension, or cut it into parts."""

from itertools import pairwise
from typing import Any

from stridecheck.reference_impl.dtypes import int32, int64
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.registry import Form
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.common import WITH_DIMS, bad_dim
from stridecheck.strategies.arguments.table import Call, Generator, arguments, call
from stridecheck.strategies.draft import Abandon, Draft
from stridecheck.strategies.patterns import ANY_RANK

_MOST_PIECES = 6


def _along(d: Draft) -> tuple[Tensor, int, int, bool]:
    """A tensor, a dimension, its size, and whether the other arguments still have to be wrong."""
    if d.invalid and d.one_in(3):
        x = d.tensor((0,)) if d.one_in(3) else d.tensor()
        return x, bad_dim(d, x.ndim) if x.ndim else 0, 1, False
    x = d.tensor(WITH_DIMS)
    dim = d.dim(x.ndim)
    return x, dim, x.shape[dim], d.invalid


def _then_dim(x: Tensor, dim: int, *args: Any, **kwargs: Any) -> Call:
    if dim == 0:
        return call(x, *args, **kwargs)
    return call(x, *args, **kwargs, dim=dim) if kwargs else call(x, *args, dim)


@arguments("select", weight=2)
def select(d: Draft) -> Call:
    x, dim, size, wrong = _along(d)
    if not size and not wrong:
        size, dim = max(zip(x.shape, range(x.ndim)))
    return call(x, dim, d.outside(size) if wrong or not size else d.signed(d.below(size), size))


@arguments("narrow", weight=2)
def narrow(d: Draft) -> Call:
    x, dim, size, wrong = _along(d)
    start = d.below(size + 1) if d.one_in(6) else d.below(size or 1)
    length = size - start - d.below(size - start + d.one_in(4) or 1)
    if wrong:
        bad = ((start, size - start + 1), (start, -1), (size + 1, 0), (-size - 1, 1))
        return call(x, dim, *d.pick(bad))
    return call(x, dim, d.signed(start, size) if start < size else start, length)


@arguments("slice_copy")
def slice_copy(d: Draft) -> Call:
    x, dim, size, wrong = _along(d)
    start, end = [d.between(-size - 1, size + 1) if d.one_in(2) else None for _ in range(2)]
    if wrong:
        return call(x, dim, start, end, -d.below(2))
    return call(x, *(dim, start, end, d.between(1, 3))[: 4 if d.invalid else 4 - d.below(5)])


@arguments("unbind", weight=2)
def unbind(d: Draft) -> Call:
    if d.invalid:
        x = d.tensor()
        return call(x, bad_dim(d, x.ndim)) if x.ndim else call(x)
    x = d.tensor(WITH_DIMS, where=lambda x: min(x.shape) <= _MOST_PIECES)
    short = [dim for dim, size in enumerate(x.shape) if size <= _MOST_PIECES]
    if not short and len(x) > 100:
        raise Abandon
    return _then_dim(x, d.signed(d.pick(short or [0]), x.ndim))


def _lengths(d: Draft, size: int, wrong: bool) -> list[int]:
    if wrong:
        return d.pick(([size, 1], [size + 1, -1], [size - 1], [] if size else [1]))
    cuts = sorted(d.below(size + 1) for _ in range(d.pick((1, 2, 0, 3))))
    lengths = [stop - start for start, stop in pairwise([0, *cuts, size])]
    return [] if lengths == [0] and d.one_in(2) else lengths


def split_evenly(d: Draft) -> Call:
    x, dim, size, wrong = _along(d)
    shortest = -(-size // _MOST_PIECES)
    length = d.pick((-1, 0 if size else -2)) if wrong else d.between(shortest, size + 1)
    if d.one_in(8):
        return _then_dim(x, dim, split_size=length).only(Form.METHOD)
    return _then_dim(x, dim, length)


@arguments("split_with_sizes")
def split_with_sizes(d: Draft) -> Call:
    x, dim, size, wrong = _along(d)
    return _then_dim(x, dim, _lengths(d, size, wrong))


@arguments("split", weight=2)
def split(d: Draft) -> Call:
    return split_with_sizes(d) if d.one_in(3) else split_evenly(d)


@arguments("chunk", weight=2)
def chunk(d: Draft) -> Call:
    x, dim, _, wrong = _along(d)
    return _then_dim(x, dim, -d.below(2) if wrong else d.pick((2, 3, 1, 4, 5)))


def _indices(d: Draft, size: int) -> list[int]:
    """Usually in range, and often rising, though any will do."""
    count = d.pick((1, 2, 0, 3))
    if d.one_in(3):
        return [d.between(-size - 1, size + 1) for _ in range(count)]
    inside = [d.below(size + 1) for _ in range(count)]
    return inside if d.one_in(2) else sorted(inside)


def _cut(d: Draft, x: Tensor, cuts: int | list[int], dim: int = 0) -> Call:
    if d.one_in(8):
        return _then_dim(x, dim, **{"sections" if type(cuts) is int else "indices": cuts})
    return _then_dim(x, dim, cuts)


@arguments("tensor_split", weight=3)
def tensor_split(d: Draft) -> Call:
    x, dim, size, wrong = _along(d)
    if wrong and d.one_in(3):
        dtype = d.dtype((int64, int32))
        shape: Shape = (1, 1) if dtype is int64 else (1,)
        return _then_dim(x, dim, d.literal([1], Layout.contiguous(shape), dtype))
    cuts = -d.below(2) if wrong else _indices(d, size) if d.one_in(2) else d.pick((2, 3, 1, 5))
    if not d.one_in(8) or int64 not in d.vocabulary.dtypes:
        return _cut(d, x, cuts, dim)
    values, shape = (cuts, (len(cuts),)) if isinstance(cuts, list) else ([cuts], ())
    return _then_dim(x, dim, d.literal(values, Layout.contiguous(shape), int64))


def _axis_split(dim: int, least_rank: int) -> Generator:
    def generate(d: Draft) -> Call:
        if d.invalid and d.one_in(3):
            return call(d.tensor(range(least_rank)), 1)
        x = d.tensor(ANY_RANK[least_rank:])
        size = x.shape[min(dim, x.ndim - 1)]
        if d.invalid:
            return _cut(d, x, d.pick((size + 1 if size else 0, 0, -1)))
        counts = [count for count in (2, 3, 4, 5, 1) if size % count == 0]
        return _cut(d, x, _indices(d, size) if d.one_in(2) else d.pick(counts))

    return generate


arguments("hsplit", weight=2)(_axis_split(dim=1, least_rank=1))
arguments("vsplit", weight=2)(_axis_split(dim=0, least_rank=2))
arguments("dsplit", weight=2)(_axis_split(dim=2, least_rank=3))
