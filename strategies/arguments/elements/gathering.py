"""Arguments for the ops that copy chosen elements."""

from stridecheck.reference_impl.dtypes import Kind, bool_
from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.layout.pointwise import broadcast_shape, stretched
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.elements.indexing import index_tensor
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft


def _picking(d: Draft, x: Tensor, dim: int, index_shape: Shape, shape: Shape) -> Call:
    """A call with an index of `index_shape`, whose result has `shape`."""
    size = x.shape[dim] if x.shape else 1
    positions = list(range(size or 1))
    out = operands.with_out(d, shape, x.dtype)
    way = d.below(5) if d.invalid else None
    if way == 0:
        positions = [d.pick((size, -1))]
    elif way == 1:
        dim = d.outside(x.ndim or 1)
    elif way == 2:
        index_shape = (2, 1, *index_shape)
    elif way == 3:
        return call(x, dim, d.operand(index_shape, d.dtype(operands.of_kinds(Kind.FLOAT))))
    elif way == 4:
        out = {"out": x if x.shape == shape else operands.bad_out(d, shape, x.dtype)}
    return call(x, dim, index_tensor(d, index_shape, positions), **out)


@arguments("index_select", weight=2)
def index_select(d: Draft) -> Call:
    x = d.tensor()
    dim = d.dim(x.ndim)
    if not x.shape:
        return _picking(d, x, dim, d.pick(((), (1,))), ())
    count = d.pick((1, 2, 3, 2, 0)) if x.shape[dim] else 0
    index_shape = () if count == 1 and d.one_in(3) else (count,)
    return _picking(d, x, dim, index_shape, replaced(x.shape, dim % x.ndim, count))


@arguments("gather", weight=3)
def gather(d: Draft) -> Call:
    x = d.tensor()
    dim = d.dim(x.ndim)
    if not x.shape:
        shape = d.pick(((), (2,)))
    else:
        shape = tuple([size - d.below(size) if size else size for size in x.shape])
        shape = replaced(shape, dim % x.ndim, d.pick((1, 2, 3, 2, 0)) if x.shape[dim] else 0)
    return _picking(d, x, dim, shape, shape)


@arguments("masked_select", weight=2)
def masked_select(d: Draft) -> Call:
    x = d.tensor()
    if d.invalid and d.one_in(2):
        return call(x, d.operand(x.shape, d.dtype(operands.NOT_BOOL)))
    if d.invalid:
        return call(x, d.operand(operands.clashing(d, x.shape), bool_))
    mask = operands.broadcasting(d, x, bool_)
    stretched_mask = mask.with_layout(
        stretched(mask.layout, broadcast_shape([x.shape, mask.shape]))
    )
    return call(x, mask, **operands.with_out(d, (sum(stretched_mask.elements()),), x.dtype))
