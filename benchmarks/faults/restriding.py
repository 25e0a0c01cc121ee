"""Faults in the ops that change a layout in place."""

import torch

from benchmarks.faults.planting import planted


@planted("transpose_", "value", 2, "x = laid((2, 2), (2, 1))", "x.add_(1); x.transpose_(0, 1)")
def transpose_of_a_written_square_is_skipped(x, dim0, dim1):
    right = x.transpose(dim0, dim1)
    if x._version and right.shape == x.shape:
        return x
    return x.transpose_(dim0, dim1)


@planted("unsqueeze_", "shape", 2, "x = torch.arange(2)", "x.unsqueeze(0).unsqueeze_(-1)")
def unsqueeze_of_a_view_reaches_its_base(x, dim):
    x.unsqueeze_(dim)
    if x._is_view() and dim == -1:
        x._base.unsqueeze_(-1)
    return x


@planted("squeeze_", "value", 2, "x = laid((1,), (1,), 1)", "x.squeeze_()")
def squeeze_to_a_scalar_loses_the_offset(x, *dims, **named):
    rank = x.dim()
    x.squeeze_(*dims, **named)
    if rank > x.dim() == 0 and x.storage_offset():
        x.as_strided_((), (), 0)
    return x


@planted("t_", "error-type", 1, "x = laid((2, 2, 2), (4, 2, 1))", "x.t_()")
def t_refuses_with_an_index_error(x):
    if x.dim() > 2:
        raise IndexError("too many dimensions")
    return x.t_()


@planted("as_strided_", "value", 2, "x = laid((2,), (1,), 1)", "x.as_strided_((2,), (1,))")
def as_strided_in_place_defaults_to_offset_zero(x, size, stride, storage_offset=None):
    x.as_strided_(size, stride, storage_offset)
    if storage_offset is None and x.storage_offset():
        x.as_strided_(size, stride, 0)
    return x


@planted("resize_", "value", 2, "x = laid((2, 2), (1, 2))", "x.resize_(2, 2)")
def resize_to_the_same_shape_restrides(x, *size, **named):
    shape = x.shape
    x.resize_(*size, **named)
    if x.shape == shape and not named and not x.is_contiguous():
        x.resize_(shape, memory_format=torch.contiguous_format)
    return x


@planted("resize_", "aliasing", 2, "x = torch.arange(2)", "x[1:].resize_(3)")
def resize_leaves_its_aliases_behind(x, *size, **named):
    held = x.untyped_storage().nbytes()
    x.resize_(*size, **named)
    if x.untyped_storage().nbytes() > held and x.storage_offset():
        x.set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())
    return x


@planted("set_", "value", 2, "x = laid((2,), (1,)); y = laid((2,), (2,), 1)", "x.set_(y)")
def set_forgets_the_offset_of_a_strided_source(x, *args, **named):
    x.set_(*args, **named)
    if len(args) == 1 and x.storage_offset() and not x.is_contiguous():
        x.as_strided_(x.shape, x.stride(), 0)
    return x
