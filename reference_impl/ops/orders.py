"""Rules that reorder dimensions."""

from collections.abc import Sequence

from stridecheck.reference_impl.layout import views
from stridecheck.reference_impl.ops.basics import transpose
from stridecheck.reference_impl.ops.parsing import Ints, one_or_more, spread
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor


@op(Family.VIEW)
def permute(x: Tensor, /, *order: Ints, dims: Sequence[int] | None = None) -> Tensor:
    """Put the dimensions in the given order."""
    return x.with_layout(views.permute(x.layout, spread(order, dims)))


@op(Family.VIEW)
def t(x: Tensor, /) -> Tensor:
    """Transpose a tensor of at most two dimensions."""
    return x.with_layout(views.t(x.layout))


@op(Family.VIEW, Form.ATTRIBUTE, name="T")
def reverse_dims(x: Tensor, /) -> Tensor:
    """Reverse all the dimensions."""
    return permute(x, tuple(range(x.ndim))[::-1])


@op(Family.VIEW, Form.ATTRIBUTE, name="mT")
def transpose_matrices(x: Tensor, /) -> Tensor:
    """Swap the last two dimensions. A 0-d tensor is let through, and a 1-d one is not."""
    if x.ndim == 1:
        raise RuntimeError("a 1-d tensor is not a matrix or a batch of matrices")
    return transpose(x, -2, -1) if x.ndim else x


@op(Family.VIEW)
def movedim(x: Tensor, /, source: Ints, destination: Ints) -> Tensor:
    """Move dimensions to new places. The others keep their order."""
    if isinstance(source, int) != isinstance(destination, int):
        raise TypeError("source and destination must be two ints or two tuples")
    return x.with_layout(views.movedim(x.layout, one_or_more(source), one_or_more(destination)))


@op(Family.VIEW)
def swapaxes(x: Tensor, /, axis0: int, axis1: int) -> Tensor:
    """`transpose`, by NumPy's name."""
    return transpose(x, axis0, axis1)


op(Family.VIEW, name="swapdims")(transpose)
op(Family.VIEW, name="moveaxis")(movedim)
