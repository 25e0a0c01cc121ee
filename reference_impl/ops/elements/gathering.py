"""Ops that copy chosen elements into a contiguous result."""

from itertools import compress
from typing import Any

from stridecheck.reference_impl.dtypes import Kind, bool_, int32, int64
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, wrap_dim
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.layout.pointwise import broadcast_shape, stretched
from stridecheck.reference_impl.memory import known_elements
from stridecheck.reference_impl.ops.elements.copying import refuse_overlap, resolved
from stridecheck.reference_impl.ops.elements.result import Result
from stridecheck.reference_impl.ops.parsing import tensor_argument
from stridecheck.reference_impl.registry import Family, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.COPY)
def index_select(x: Tensor, /, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The slices at the given positions of one dimension. A position may not be negative."""
    x = resolved(tensor_argument(x))
    dim = wrap_dim(dim, x.ndim)
    if tensor_argument(index).ndim > 1:
        raise IndexError(f"index_select takes a vector of positions, not shape {index.shape}")
    if not x.shape and index.numel() != 1:
        raise RuntimeError(f"a 0-d tensor takes one position, not {index.numel()}")
    _check_index_dtype(index)
    result = Result(out, x.dtype, [x, index])
    result.refuse_overlap()
    shape = x.shape and replaced(x.shape, dim, index.numel())
    result.lay_out(Layout.contiguous(shape))
    # PyTorch has separate code for these cases, and it raises another class.
    packed = result.target is None or result.target.layout.is_contiguous()
    is_special = x.ndim > 1 and (not x.numel() or (dim == 1 and packed))
    if result.target is not None and x.ndim > 1 and not is_special and index.numel():
        # Resizing may have moved `out` onto x, and the first pair of slices is checked again.
        first, source = result.target.select(dim, 0), x.select(dim, 0)
        refuse_overlap(first, [source], unless_full=True)

    def values() -> list[Any]:
        _check_positions(x, dim, index, RuntimeError if is_special else IndexError)
        strides = [0] * len(shape)
        if shape:
            strides[dim] = index.stride(0) if index.shape else 0
        along = Layout(shape, tuple(strides), index.layout.offset)
        return _gathered(x, dim, index.with_layout(along))

    return result.fill(values)


@op(Family.COPY)
def gather(
    x: Tensor, /, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None
) -> Tensor:
    """The result has the index's shape. Each element comes from the same place in x, except that
    the index gives its position along `dim`. An empty index is not checked at all."""
    x = resolved(tensor_argument(x))
    dim = wrap_dim(dim, x.ndim)
    result = Result(out, x.dtype, [x, tensor_argument(index)])
    result.lay_out(Layout.contiguous(index.shape))
    result.refuse_overlap(may_be_last=True)
    if not index.numel():
        return result.fill(list)
    _check_index_dtype(index)
    if index.dtype is int32 and not Change.GATHER_TAKES_INT32.holds:
        raise RuntimeError("gather takes positions of int64 only")
    sizes, wanted = x.shape or (1,), index.shape or (1,)
    if len(sizes) != len(wanted) or any(
        map(int.__lt__, replaced(sizes, dim), replaced(wanted, dim))
    ):
        raise RuntimeError(f"an index of shape {index.shape} does not fit in shape {x.shape}")
    if dim == 0 and _misreads_rows(x, index, result.target):
        raise Unspecified(Why.MISHANDLED)

    def values() -> list[Any]:
        _check_positions(x, dim, index, RuntimeError)
        return _gathered(x, dim, index)

    return result.fill(values)


@op(Family.COPY)
def masked_select(x: Tensor, /, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A vector of the elements where the mask is true. The two broadcast together."""
    x = resolved(tensor_argument(x))
    if tensor_argument(mask).dtype is not bool_:
        raise RuntimeError(f"masked_select takes a bool mask, not {mask.dtype.name}")
    result = Result(out, x.dtype, [x, mask])
    result.refuse_overlap()
    shape = broadcast_shape([x.shape, mask.shape])
    chosen = known_elements(mask.with_layout(stretched(mask.layout, shape)))
    result.lay_out(Layout.contiguous((sum(chosen),)))
    source = x.with_layout(stretched(x.layout, shape))
    return result.fill(lambda: list(compress(source.elements(), chosen)))


def _misreads_rows(x: Tensor, index: Tensor, out: Tensor | None) -> bool:
    """With one position for each row, PyTorch copies whole rows of packed floats. An int32 index
    is packed on the way, yet its first elements are still taken for those of the rows."""
    sizes, strides, _ = index.layout
    if index.dtype is not int32 or x.dtype.kind is not Kind.FLOAT or strides[:1] != (1,):
        return False
    packed = x.layout.is_contiguous() and (out is None or out.layout.is_contiguous())
    by_rows = all(step == 0 or size == step == 1 for size, step in zip(sizes[1:], strides[1:]))
    if not (packed and by_rows and x.numel() and sizes[1:] == x.shape[1:]):
        return False
    positions = known_elements(index)
    return positions[: sizes[0]] != positions[:: len(positions) // sizes[0]]


def _check_index_dtype(index: Tensor) -> None:
    if index.dtype not in (int64, int32):
        raise RuntimeError(f"positions must be int64 or int32, not {index.dtype.name}")


def _check_positions(x: Tensor, dim: int, index: Tensor, refusal: type[Exception]) -> None:
    size = x.shape[dim] if x.shape else 1
    for position in known_elements(index):
        if not 0 <= position < size:
            raise refusal(f"position {position} is outside a dimension of size {size}")


def _gathered(x: Tensor, dim: int, index: Tensor) -> list[Any]:
    strides = x.layout.strides or (0,)
    starts = Layout(index.shape or (1,), replaced(strides, dim, 0), x.layout.offset).addresses()
    cells = x.storage.cells(x.dtype)
    return [cells[start + at * strides[dim]] for start, at in zip(starts, index.elements())]
