"""Rules that always give new storage: `repeat`, the `*_like` family and the `*_copy` family."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.layout import Layout, formats, indexing
from stridecheck.reference_impl.layout.core import check_sizes
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops import complex_views, orders, windows  # noqa: F401  (views that are copied)
from stridecheck.reference_impl.ops.basics import clone, view
from stridecheck.reference_impl.ops.conversions import detach
from stridecheck.reference_impl.ops.create import filled
from stridecheck.reference_impl.ops.parsing import Ints, dtype_or, integer, spread
from stridecheck.reference_impl.ops.pieces import narrow
from stridecheck.reference_impl.ops.shapes import reshape
from stridecheck.reference_impl.registry import OPS, Family, Form, op
from stridecheck.reference_impl.strided import Tensor


@op(Family.COPY, Form.METHOD)
def repeat(x: Tensor, /, *counts: Ints, repeats: Sequence[int] | None = None) -> Tensor:
    """Tile `x` so many times along each dimension. Extra counts add dimensions in front."""
    times = spread(counts, repeats)
    added = len(times) - x.ndim
    if added < 0:
        raise RuntimeError(f"{len(times)} counts are too few to repeat {x.ndim} dimensions")
    sizes, strides = (1,) * added + x.shape, (0,) * added + x.layout.strides
    # In front of each dimension goes one of stride 0, which repeats it.
    tiles = Layout(
        tuple([size for pair in zip(times, sizes) for size in pair]),
        tuple([step for stride in strides for step in (0, stride)]),
        x.layout.offset,
    )
    shape = check_sizes(tuple([count * size for count, size in zip(times, sizes)]))
    return allocate(Layout.contiguous(shape), x.dtype, x.with_layout(tiles).elements)


@op(Family.COMPUTE, Form.FUNCTION)
def zeros_like(
    x: Tensor, /, *, dtype: DType | None = None, memory_format: MemoryFormat | None = None
) -> Tensor:
    """Zeros, laid out as `clone` would lay out `x`."""
    return filled(formats.like(x.layout, memory_format), dtype_or(dtype, x.dtype), 0)


@op(Family.COMPUTE, Form.FUNCTION)
def ones_like(
    x: Tensor, /, *, dtype: DType | None = None, memory_format: MemoryFormat | None = None
) -> Tensor:
    """Ones, laid out as `clone` would lay out `x`."""
    return filled(formats.like(x.layout, memory_format), dtype_or(dtype, x.dtype), 1)


@op(Family.COMPUTE, Form.FUNCTION)
def empty_like(
    x: Tensor, /, *, dtype: DType | None = None, memory_format: MemoryFormat | None = None
) -> Tensor:
    """Uninitialised, and laid out as `clone` would lay out `x`."""
    return allocate(formats.like(x.layout, memory_format), dtype_or(dtype, x.dtype), None)


def _copying(rule: Callable[..., Any]) -> Callable[..., Any]:
    """The rule of `op_copy`: resolve the lazy bits, take the view, and copy it contiguously."""

    @wraps(rule)
    def copy(x: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        viewed = rule(clone(x) if x.conj_bit or x.neg_bit else x, *args, **kwargs)
        return tuple(map(_packed, viewed)) if type(viewed) is tuple else _packed(viewed)

    copy.__doc__ = f"A contiguous copy of what this view gives: {rule.__doc__}"
    return copy


def _packed(x: Tensor) -> Tensor:
    return allocate(Layout.contiguous(x.shape), x.dtype, x.elements)


def _view_or_reshape(
    x: Tensor, /, *sizes: Any, size: Sequence[int] | None = None, dtype: DType | None = None
) -> Tensor:
    """`view` for a dtype, but `reshape` for a shape: strides never make it refuse."""
    if dtype is not None or any(type(given) is DType for given in sizes):
        return view(x, *sizes, dtype=dtype)
    return reshape(x, *sizes, shape=size)


def _slice(
    x: Tensor, /, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """Slice one dimension."""
    whole = indexing.slice_dim(x.layout, dim, slice(None))  # the dimension is checked first
    if integer(step) <= 0:
        raise RuntimeError(f"the step of a slice must be positive, not {step}")
    return x.with_layout(indexing.slice_dim(whole, dim, slice(start, end, step)))


def _narrow(x: Tensor, /, dim: int, start: int, length: int) -> Tensor:
    """`narrow`, with checks of its own that come in another order and raise other classes."""
    if dim >= x.ndim:
        raise RuntimeError(f"dimension {dim} is past the last of {x.ndim}")
    narrow(x, dim, start, 0)  # the start is checked before the length
    return narrow(x, dim, start, length)


COPIED_VIEWS = (
    *("transpose", "permute", "t", "unsqueeze", "squeeze", "select", "expand", "detach"),
    *("unbind", "split", "split_with_sizes", "diagonal", "unfold"),
    *("view_as_real", "view_as_complex", "as_strided"),
)

op(Family.COPY, Form.FUNCTION, name="view_copy")(_copying(_view_or_reshape))
op(Family.COPY, Form.FUNCTION, name="slice_copy")(_copying(_slice))
op(Family.COPY, name="narrow_copy")(_copying(_narrow))
for _name in COPIED_VIEWS:
    _view = OPS[_name]
    op(Family.COPY, Form.FUNCTION, name=f"{_name}_copy", reads_storage=_view.reads_storage)(
        _copying(_view.rule)
    )
op(Family.COPY, Form.FUNCTION, name="alias_copy")(_copying(detach))
