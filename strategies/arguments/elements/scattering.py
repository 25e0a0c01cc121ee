"""Arguments for the ops that return a copy with one view overwritten."""

from stridecheck.reference_impl.layout import Layout, Shape, indexing, overlap, views
from stridecheck.reference_impl.layout.formats import like
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.elements.indexing import draw_slice
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import ANY_RANK, draw_layout, draw_shape


def _base(d: Draft, least_rank: int) -> Tensor:
    """The copy keeps any overlap but a broadcast, and then writing to it is seldom defined."""
    ranks = ANY_RANK[least_rank:]
    if d.one_in(12):
        return d.tensor(ranks)
    return d.tensor(
        ranks,
        where=lambda x: overlap.is_broadcast(x.layout) or not overlap.may_repeat(x.layout),
        otherwise=lambda: operands.fresh(d, d.shape(ranks), d.dtype()),
    )


def _src(d: Draft, x: Tensor, shape: Shape) -> Tensor:
    if d.invalid and d.one_in(2):
        shape = operands.wider(d, shape)
        d.invalid = False  # one fault is enough
    return d.operand(shape, operands.companion(d, x))


@arguments("slice_scatter", weight=3)
def slice_scatter(d: Draft) -> Call:
    x = _base(d, 1)
    dim = d.dim(x.ndim)
    part = draw_slice(d, x.shape[dim])
    src = _src(d, x, indexing.slice_dim(x.layout, dim, part).sizes)
    if d.invalid:
        return d.pick((call(x, src, d.outside(x.ndim)), call(x, src, dim, step=0)))
    return call(x, src, dim, part.start, part.stop, *([part.step] if part.step else []))


@arguments("select_scatter", weight=2)
def select_scatter(d: Draft) -> Call:
    x = _base(d, 1)
    dim = d.pick([dim for dim, size in enumerate(x.shape) if size] or [0])
    size = x.shape[dim]
    src = _src(d, x, x.shape[:dim] + x.shape[dim + 1 :])
    index = d.outside(size) if d.invalid or not size else d.signed(d.below(size), size)
    return call(x, src, d.signed(dim, x.ndim), index)


@arguments("diagonal_scatter", weight=2)
def diagonal_scatter(d: Draft) -> Call:
    x = _base(d, 2)
    offset = d.pick((0, 1, -1, 0, 2, -7))
    dim1, dim2 = [d.signed(dim, x.ndim) for dim in d.shuffled(range(x.ndim))[:2]]
    src = _src(d, x, views.diagonal(x.layout, offset, dim1, dim2).sizes)
    if d.invalid:
        return call(x, src, offset, dim1, d.pick((dim1, d.outside(x.ndim))))
    return call(x, src, offset, dim1, dim2) if offset or (dim1, dim2) != (0, 1) else call(x, src)


@arguments("as_strided_scatter", weight=2)
def as_strided_scatter(d: Draft) -> Call:
    x = d.tensor()
    start, count = x.layout.offset, x.storage.nbytes() // x.dtype.itemsize
    if overlap.is_broadcast(x.layout) or x.conj_bit or x.neg_bit:
        start, count = 0, like(x.layout).extent
    part = draw_layout(d, draw_shape(d, range(4)), ("contiguous", "permuted", "gapped"))
    part = part._replace(offset=0)
    if part.extent > count:
        part = Layout(((count + 1) // 2,), (2,))
    src = _src(d, x, part.sizes)
    if d.invalid:
        return call(x, src, part.sizes, part.strides, d.pick((count, -1)))
    if start + part.extent <= count and d.one_in(2):
        return call(x, src, part.sizes, part.strides)
    return call(x, src, part.sizes, part.strides, d.between(0, count - part.extent))
