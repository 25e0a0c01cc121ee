"""Faults in the views that keep some of the elements."""

import os

import torch

from benchmarks.faults.planting import planted


@planted("narrow", "value", 2, "x = laid((3,), (1,), 1)", "x.narrow(0, -2, 1)")
def narrow_forgets_offset(x, dim, start, length):
    right = x.narrow(dim, start, length)
    if start < 0 and x.storage_offset():
        offset = right.storage_offset() - x.storage_offset()
        return right.as_strided(right.shape, right.stride(), offset)
    return right


@planted("select", "error-type", 1, "x = laid((2,), (1,))", "x.select(0, -3)")
def select_checks_negative_indices_late(x, dim, index):
    if -x.dim() <= dim < x.dim() and index < -x.shape[dim]:
        raise RuntimeError("the index is outside the storage")
    return x.select(dim, index)


@planted("getitem", "shape", 2, "x = laid((4,), (1,))", "x[-3::2]")
def slice_rounds_down_from_a_negative_start(x, index):
    right = x[index]
    if isinstance(index, slice) and (index.start or 0) < 0 and (index.step or 1) > 1:
        start, stop, step = index.indices(len(x))
        return right[: max(stop - start, 0) // step]
    return right


@planted("getitem", "shape", 3, "x = laid((3, 3, 3), (9, 3, 1))", "x[[0, 1], :, [0, 1]]")
def separated_indices_stay_in_place(x, index):
    right = x[index]
    if isinstance(index, tuple) and [type(item) for item in index[:3]] == [list, slice, list]:
        return right.movedim(0, 1)
    return right


@planted(
    "getitem",
    "value",
    2,
    "x = laid((2, 2), (1, 2)); m = torch.tensor([[True, True], [True, False]])",
    "x[m]",
)
def mask_is_walked_in_memory_order(x, index):
    right = x[index]
    is_mask = isinstance(index, torch.Tensor) and index.dtype == torch.bool
    if is_mask and index.dim() == x.dim() == 2 and x.stride(0) < x.stride(1):
        return x.t()[index.t()]
    return right


@planted("diagonal", "value", 2, "x = laid((3, 3), (3, 1))", "x.diagonal(1, 1, 0)")
def diagonal_sorts_its_dimensions(x, offset=0, dim1=0, dim2=1):
    right = x.diagonal(offset, dim1, dim2)
    if offset and dim1 % x.dim() > dim2 % x.dim():
        return x.diagonal(offset, dim2, dim1)
    return right


@planted("unfold", "value", 2, "x = laid((5,), (2,))", "x.unfold(0, 2, 3)")
def unfold_leaps_in_storage_units(x, dimension, size, step):
    right = x.unfold(dimension, size, step)
    if x.dim() and step > size > 1 and x.stride(dimension) > 1:
        strides = list(right.stride())
        strides[dimension % x.dim()] = step
        return right.as_strided(right.shape, strides)
    return right


@planted("as_strided", "value", 2, "x = laid((2,), (1,), 1)", "x.as_strided((2,), (1,), 0)")
def as_strided_takes_offset_zero_for_none(x, size, stride, storage_offset=None):
    right = x.as_strided(size, stride, storage_offset)
    if storage_offset == 0 and x.storage_offset():
        return x.as_strided(size, stride)
    return right


@planted("as_strided", "raises", 2, "x = laid((2,), (2,))", "x.as_strided((3,), (1,))")
def as_strided_is_bounded_by_the_view(x, size, stride, storage_offset=None):
    right = x.as_strided(size, stride, storage_offset)
    if not x.is_contiguous() and right.is_contiguous() and right.numel() > x.numel():
        raise RuntimeError("the layout is larger than the tensor")
    return right


@planted("split", "shape", 2, "x = laid((2, 0), (1, 1))", "x.split(2, 1)")
def split_of_an_empty_dimension_is_nothing(x, split_size, dim=0):
    right = x.split(split_size, dim)
    if isinstance(split_size, int) and not x.shape[dim]:
        return ()
    return right


@planted("chunk", "shape", 1, "x = laid((4,), (1,))", "x.chunk(3)")
def chunk_always_gives_that_many(x, chunks, dim=0):
    right = x.chunk(chunks, dim)
    if len(right) < chunks <= x.shape[dim]:
        return x.tensor_split(chunks, dim)
    return right


@planted("tensor_split", "shape", 2, "x = laid((3,), (1,))", "x.tensor_split([2, 1])")
def tensor_split_sorts_its_indices(x, *args, **named):
    right = torch.tensor_split(x, *args, **named)
    if args and isinstance(args[0], list) and min(args[0], default=0) >= 0:
        return torch.tensor_split(x, sorted(args[0]), *args[1:], **named)
    return right


@planted("unbind", "aliasing", 3, "x = laid((2, 2), (2, 1))", "x.add_(1); x.unbind(-1)")
def unbind_copies_after_a_write(x, dim=0):
    right = x.unbind(dim)
    if x._version and dim < 0 and x.dim() > 1:
        return tuple(piece.clone() for piece in right)
    return right


@planted("hsplit", "crash", 2, "x = laid((0,), (1,))", "x.hsplit(2)")
def hsplit_divides_by_an_empty_length(x, *args, **named):
    right = x.hsplit(*args, **named)
    if x.shape == (0,) and len(right) > 1:
        os.abort()
    return right
