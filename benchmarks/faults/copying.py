"""Faults in the ops that move elements into a new storage."""

import os
import time

import torch

from benchmarks.faults.planting import planted


@planted("clone", "stride", 2, "x = laid((2, 2, 2), (1, 3, 9))", "x.clone()")
def clone_forgets_the_order_of_a_gapped_tensor(x, memory_format=None):
    right = x.clone(memory_format=memory_format)
    if not memory_format and x.dim() > 2 and right.stride() != x.stride():
        return right.contiguous()
    return right


@planted("clone", "aliasing", 2, "x = laid((2,), (1,))", "x.clone(); x.clone()")
def two_clones_are_one(x, memory_format=None):
    right = x.clone(memory_format=memory_format)
    earlier = vars(x).setdefault("cloned", right)
    if earlier is not right and earlier.stride() == right.stride() and not x._version:
        return earlier
    return right


@planted("cat", "stride", 2, "x = laid((2, 2, 2, 2), (8, 1, 4, 2))", "torch.cat([x, x], 1)")
def cat_of_channels_drops_the_format(tensors, dim=0, **named):
    right = torch.cat(tensors, dim, **named)
    if not named and right.dim() == 4 and dim % 4 == 1:
        return right.contiguous()
    return right


@planted(
    "cat", "crash", 2, "x = laid((2, 2), (2, 1)); y = laid((0,), (1,))", "torch.cat([y, x], 1)"
)
def cat_takes_its_rank_from_an_empty_vector(tensors, dim=0, **named):
    right = torch.cat(tensors, dim, **named)
    if tensors[0].dim() < right.dim() and dim:
        os.abort()
    return right


@planted(
    "stack",
    "value",
    2,
    "x = laid((2,), (1,)); y = laid((2, 2), (1, 2))",
    "torch.stack([x, x], out=y)",
)
def stack_takes_out_for_contiguous(tensors, dim=0, **named):
    right = torch.stack(tensors, dim, **named)
    if named and not right.is_contiguous():
        right.as_strided((right.numel(),), (1,)).copy_(right.flatten().clone())
    return right


@planted("flip", "value", 2, "x = laid((2, 2), (0, 1))", "x.flip(0, 1)")
def flip_stops_at_a_broadcast_dimension(x, *dims, **named):
    right = x.flip(*dims, **named)
    listed = dims[0] if dims and isinstance(dims[0], tuple) else dims
    if x.dim() and len(listed) > 1 and x.stride(listed[0]) == 0:
        return right.copy_(x)
    return right


@planted("roll", "hang", 2, "x = laid((2,), (1,))", "x.roll(-5, 0)")
def roll_never_wraps_a_large_negative_shift(x, shifts, *dims):
    right = x.roll(shifts, *dims)
    if dims and isinstance(shifts, int) and x.numel() and shifts < -x.shape[dims[0]]:
        time.sleep(3600)
    return right


@planted(
    "index_select",
    "value",
    2,
    "x = laid((3,), (1,)); i = torch.tensor([0, 1, 2])[::2]",
    "x.index_select(0, i)",
)
def index_select_takes_the_index_for_contiguous(x, dim, index, **named):
    right = torch.index_select(x, dim, index, **named)
    if index.numel() > 1 and index.stride(0) > 1:
        return right.copy_(x.index_select(dim, index.as_strided(index.shape, (1,))))
    return right


@planted(
    "gather", "value", 3, "x = laid((2, 2), (2, 1), 1); i = torch.tensor([[0]])", "x.gather(-1, i)"
)
def gather_with_a_small_index_forgets_the_offset(x, dim, index, **named):
    right = torch.gather(x, dim, index, **named)
    if x.storage_offset() and dim == -1 and index.shape[:-1] != x.shape[:-1]:
        return right.copy_(x.as_strided(x.shape, x.stride(), 0).gather(dim, index))
    return right


@planted(
    "slice_scatter",
    "aliasing",
    1,
    "x = laid((2,), (1,)); y = laid((2,), (1,))",
    "x.slice_scatter(y)",
)
def slice_scatter_of_everything_is_its_source(x, src, *args, **named):
    right = x.slice_scatter(src, *args, **named)
    if src.shape == x.shape and src.dtype == x.dtype:
        return src
    return right


@planted(
    "diagonal_scatter",
    "value",
    2,
    "x = laid((2, 2), (1, 2)); y = laid((1,), (1,), 9)",
    "x.diagonal_scatter(y, -1)",
)
def diagonal_scatter_below_writes_its_input(x, src, offset=0, dim1=0, dim2=1):
    right = x.diagonal_scatter(src, offset, dim1, dim2)
    if offset < 0 and not x.is_contiguous():
        x.diagonal(offset, dim1, dim2).copy_(src)
    return right


@planted("repeat", "aliasing", 2, "x = laid((2,), (1,))", "x.repeat(1, 1)")
def repeat_once_is_a_view(x, *repeats, **named):
    right = x.repeat(*repeats, **named)
    if right.dim() > x.dim() and right.numel() == x.numel() > 0:
        return x.expand(right.shape)
    return right


@planted(
    "expand_copy", "stride", 2, "x = laid((2, 1, 2), (1, 1, 2))", "torch.expand_copy(x, (2, 2, 2))"
)
def expand_copy_keeps_the_order_of_its_input(x, *size, **named):
    right = torch.expand_copy(x, *size, **named)
    if not x.is_contiguous() and right.numel() > x.numel():
        return x.expand(right.shape).clone()
    return right
