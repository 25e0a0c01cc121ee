"""Rules that keep the elements in order and change the shape."""

from collections.abc import Sequence

from stridecheck.reference_impl.layout import Layout, views
from stridecheck.reference_impl.layout import reshape as rule
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.ops.parsing import Ints, ints, spread, tensor_argument
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.VIEW)
def reshape(x: Tensor, /, *sizes: Ints, shape: Sequence[int] | None = None) -> Tensor:
    """A view if there is one, and otherwise a contiguous copy."""
    try:
        return x.with_layout(rule.view(x.layout, spread(sizes, shape)))
    except rule.CannotMerge as refusal:
        return allocate(Layout.contiguous(refusal.shape), x.dtype, x.elements)


@op(Family.VIEW)
def unsqueeze(x: Tensor, /, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
    return x.with_layout(views.unsqueeze(x.layout, dim))


@op(Family.VIEW)
def squeeze(x: Tensor, /, *dims: Ints, dim: Ints | None = None) -> Tensor:
    """Drop dimensions of size 1: all of them, or those among the ones named."""
    if dim is not None:
        dims = (*dims, dim)
    return x.with_layout(views.squeeze(x.layout, spread(dims, None) if dims else None))


@op(Family.VIEW)
def flatten(x: Tensor, /, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Reshape a range of dimensions into one. With nothing to merge, it is `x` itself."""
    shape = rule.flattened(x.shape, start_dim, end_dim)
    return x if shape == x.shape else reshape(x, shape)


@op(Family.VIEW)
def unflatten(x: Tensor, /, dim: int, sizes: Sequence[int]) -> Tensor:
    """View one dimension as several, which is always possible."""
    if not x.shape and sizes and not Change.UNFLATTEN_CLASS.holds:
        x.size(dim)  # refused, as any use of a dimension that is not there
    return x.with_layout(rule.view(x.layout, rule.unflattened(x.shape, dim, ints(sizes))))


@op(Family.VIEW)
def ravel(x: Tensor, /) -> Tensor:
    """One contiguous dimension. Unlike `flatten`, it copies whatever is not contiguous."""
    return reshape(x.contiguous(), -1)


@op(Family.VIEW, Form.METHOD)
def view_as(x: Tensor, /, other: Tensor) -> Tensor:
    """`view`, to the shape of another tensor."""
    return x.with_layout(rule.view(x.layout, tensor_argument(other).shape))


@op(Family.VIEW, Form.METHOD)
def reshape_as(x: Tensor, /, other: Tensor) -> Tensor:
    """`reshape`, to the shape of another tensor."""
    return reshape(x, tensor_argument(other).shape)
