"""Ops that return a copy of a tensor in which one view has been overwritten."""

from collections.abc import Callable, Sequence

from stridecheck.reference_impl.layout import Layout, overlap
from stridecheck.reference_impl.layout.indexing import slice_dim
from stridecheck.reference_impl.ops.elements.copying import copy_into, copy_of, resolved
from stridecheck.reference_impl.ops.parsing import integer, tensor_argument
from stridecheck.reference_impl.registry import Family, op
from stridecheck.reference_impl.strided import Tensor


@op(Family.COPY)
def slice_scatter(
    x: Tensor,
    /,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy of x with `src` in place of a slice."""

    def sliced(copy: Tensor) -> Tensor:
        copy.size(dim)  # a bad dimension is refused before a bad step
        if integer(step) <= 0:
            raise RuntimeError(f"cannot scatter to a slice with a step of {step}")
        return copy.with_layout(slice_dim(copy.layout, dim, slice(start, end, step)))

    return _scatter(x, src, sliced)


@op(Family.COPY)
def select_scatter(x: Tensor, /, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy of x with `src` at one position of a dimension."""
    return _scatter(x, src, lambda copy: copy.select(dim, index))


@op(Family.COPY)
def diagonal_scatter(
    x: Tensor, /, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy of x with `src` along a diagonal."""
    return _scatter(x, src, lambda copy: copy.diagonal(offset, dim1, dim2))


@op(Family.COPY, reads_storage=True)
def as_strided_scatter(
    x: Tensor,
    /,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    """A copy of x with `src` at the given addresses of the copy's storage."""
    return _scatter(x, src, lambda copy: copy.as_strided(size, stride, storage_offset))


def _scatter(x: Tensor, src: Tensor, view_of: Callable[[Tensor], Tensor]) -> Tensor:
    """`src` must have exactly the shape of the view, and is converted to x's dtype."""
    copy = _copy_with_storage(resolved(tensor_argument(x)))
    view = view_of(copy)
    if view.shape != tensor_argument(src).shape:
        raise RuntimeError(f"src has shape {src.shape}, but the part it replaces has {view.shape}")
    copy_into(view, resolved(src))
    return copy


def _copy_with_storage(x: Tensor) -> Tensor:
    """The whole storage is copied, so strides and offset are kept. A broadcast tensor is cloned."""
    if overlap.is_broadcast(x.layout):
        return copy_of(x, x.dtype)
    count, spare = divmod(x.storage.nbytes(), x.dtype.itemsize)
    if spare:
        raise RuntimeError(f"the storage does not hold a whole number of {x.dtype.name} elements")
    whole = copy_of(x.with_layout(Layout.contiguous((count,))), x.dtype)
    return Tensor(whole.storage, x.layout, x.dtype)
