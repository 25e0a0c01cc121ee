"""Ops that join tensors, or move elements around within one."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import Any

from stridecheck.reference_impl.casting import cast
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import (
    Layout,
    Shape,
    formats,
    reshape,
    views,
    wrap_dim,
    wrap_dims,
)
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.layout.indexing import narrow
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops.elements.copying import copy_of, resize, resolved, write_back
from stridecheck.reference_impl.ops.elements.result import Result, check_keeps_operands
from stridecheck.reference_impl.ops.parsing import Ints, one_or_more, spread, tensor_argument
from stridecheck.reference_impl.promotion import check_can_hold, promote
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.COPY, Form.FUNCTION)
def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join along a dimension, after promotion. A tensor of shape (0,) goes with any shape.

    The result is channels-last if every part resembles that format, and contiguous otherwise.
    """
    every = _parts(tensors)
    if not every:
        raise Change.CAT_CLASSES.raises(ValueError)("cat needs at least one tensor")
    if any(not x.shape for x in every):
        raise RuntimeError("a 0-d tensor has no dimension to join along")
    parts = [x for x in every if x.shape != (0,)]
    dim = wrap_dim(dim, parts[0].ndim) if parts else 0
    dtype = reduce(promote, [x.dtype for x in every])
    if out is not None:
        check_can_hold(tensor_argument(out).dtype, dtype, Change.CAT_CLASSES.raises(TypeError))
        dtype = out.dtype
    first = parts[0].shape if parts else (0,)
    for x in parts:
        if x.ndim != len(first) or replaced(x.shape, dim) != replaced(first, dim):
            raise RuntimeError(f"shapes {first} and {x.shape} may differ only in dimension {dim}")
    shape = replaced(first, dim, sum(x.shape[dim] for x in parts))
    suggested = {formats.suggested(x.layout) for x in every}
    memory_format = suggested.pop() if len(suggested) == 1 else MemoryFormat.contiguous_format

    def values() -> list[Any]:
        runs = [(cast(x.elements(), x.dtype, dtype), prod(x.shape[dim:])) for x in parts]
        joined: list[Any] = []
        for row in range(prod(shape[:dim]) if prod(shape) else 0):
            for elements, length in runs:
                joined += elements[row * length : (row + 1) * length]
        return joined

    result = Result(out, dtype, every)
    result.lay_out(formats.fresh(shape, memory_format))
    if parts:
        result.refuse_overlap()
    if result.target is not None and _loses_count(result.target, parts, dim, memory_format):
        raise Unspecified(Why.MISHANDLED)
    return result.fill(values)


def _loses_count(out: Tensor, parts: list[Tensor], dim: int, memory_format: MemoryFormat) -> bool:
    """For packed floats, eager PyTorch divides by the stride of `dim` to count the rows. If that
    dimension has size 1, the stride may be anything: elements are dropped, or the process dies."""
    stride = out.layout.strides[dim]
    count = out.numel()
    if not out.dtype.is_floating_point or not count or (stride and count % stride == 0):
        return False
    if dim == 0 and memory_format is MemoryFormat.contiguous_format:
        return False
    return all(
        x.dtype is out.dtype and formats.is_contiguous_in(x.layout, memory_format)
        for x in (out, *parts)
    )


@op(Family.COPY, Form.FUNCTION)
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join along a new dimension: `cat` along the next one and split it, where that is possible,
    and otherwise unsqueeze each part first."""
    parts = _parts(tensors)
    if not parts:
        raise RuntimeError("stack needs at least one tensor")
    first = parts[0].shape
    dim = wrap_dim(dim, len(first) + 1)
    for x in parts:
        if x.shape != first:
            raise RuntimeError(f"shapes {first} and {x.shape} cannot be stacked")
    shape = (*first[:dim], len(parts), *first[dim:])
    raised = [x.with_layout(views.unsqueeze(x.layout, dim)) for x in parts]
    if out is None:
        if dim == len(first):
            return cat(raised, dim)
        return _reshaped(cat(parts, dim), shape)
    target = resolved(tensor_argument(out))
    if dim < len(first):
        check_keeps_operands(out, shape, parts)
        resize(target, Layout.contiguous(shape))
    cat(raised, dim, out=target)
    return write_back(out, target)


def _reshaped(new: Tensor, shape: Shape) -> Tensor:
    new.layout = reshape.view(new.layout, shape)
    return new


def _parts(tensors: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"expected a tuple of tensors, not {type(tensors).__name__}")
    return [resolved(tensor_argument(x)) for x in tensors]


@op(Family.COPY)
def flip(x: Tensor, /, *which: Ints, dims: Sequence[int] | None = None) -> Tensor:
    """Reverse some dimensions. No stride can be negative, so it is a copy, laid out as a clone."""
    sizes, strides, offset = tensor_argument(x).layout
    backwards = list(strides)
    for dim in wrap_dims(spread(which, dims), x.ndim):
        if sizes:
            offset += (sizes[dim] - 1) * strides[dim]
            backwards[dim] *= -1
    mirrored = x.with_layout(Layout(sizes, tuple(backwards), offset))
    return allocate(formats.like(x.layout), x.dtype, mirrored.elements)


@op(Family.COPY)
def roll(x: Tensor, /, shifts: Ints, dims: Ints = ()) -> Tensor:
    """Each shift cuts a dimension in two and joins the halves the other way round, with `cat`.
    With no dims, the tensor is rolled as if flat."""
    x = resolved(tensor_argument(x))
    steps, along = one_or_more(shifts), one_or_more(dims)
    if len(steps) == 1 and not along:
        return _reshaped(roll(x.contiguous().view(x.numel()), steps, 0), x.shape)
    if not steps or len(steps) != len(along):
        raise RuntimeError(f"shifts {steps} and dimensions {along} do not pair up")
    if not x.numel():
        return copy_of(x, x.dtype)
    for step, dim in zip(steps, along):
        size = x.size(dim)
        cut = -step % size
        halves = narrow(x.layout, dim, cut, size - cut), narrow(x.layout, dim, 0, cut)
        x = cat([x.with_layout(half) for half in halves], dim)
    return x
