"""Faults in the views that keep every element."""

import os
import time

import torch

from benchmarks.faults.planting import planted


@planted("view", "raises", 2, "x = laid((2, 1, 2), (4, 7, 2))", "x.view(4)")
def view_trusts_the_stride_of_a_unit_dimension(x, *size, **named):
    right = x.view(*size, **named)
    if 1 in x.shape[1:-1] and not x.is_contiguous() and right.dim() < x.squeeze().dim():
        raise RuntimeError("these dimensions cannot merge")
    return right


@planted("view", "value", 2, "x = laid((2,), (1,), 2, torch.int32)", "x.view(torch.int16)")
def view_as_dtype_keeps_the_offset(x, *size, **named):
    right = x.view(*size, **named)
    if x.storage_offset() and right.element_size() < x.element_size():
        return right.as_strided(right.shape, right.stride(), x.storage_offset())
    return right


@planted("reshape", "aliasing", 2, "x = laid((2, 2), (0, 1), 1)", "x.reshape(2, 2, 1)")
def reshape_copies_a_shifted_broadcast(x, *shape, **named):
    right = x.reshape(*shape, **named)
    if 0 in x.stride() and x.storage_offset():
        return right.clone()
    return right


@planted("reshape", "value", 2, "x = laid((2, 2, 2, 2), (8, 1, 4, 2))", "x.reshape(2, 8)")
def reshape_takes_channels_last_for_contiguous(x, *shape, **named):
    right = x.reshape(*shape, **named)
    if x.is_contiguous(memory_format=torch.channels_last) and right.dim() == 2:
        return x.permute(0, 2, 3, 1).reshape(right.shape)
    return right


@planted("flatten", "aliasing", 2, "x = laid((2, 2, 2), (9, 2, 1))", "x.flatten(1)")
def flatten_copies_whatever_has_gaps(x, *dims, **named):
    right = x.flatten(*dims, **named)
    if not x.is_contiguous() and 1 < right.dim() < x.dim():
        return right.contiguous()
    return right


@planted("unflatten", "aliasing", 3, "x = laid((4,), (0,))", "x.unflatten(-1, (2, -1))")
def unflatten_materialises_a_broadcast(x, dim, sizes):
    right = x.unflatten(dim, sizes)
    if dim < 0 and -1 in sizes and x.stride(dim) == 0:
        return right.contiguous()
    return right


@planted("unsqueeze", "cosmetic", 2, "x = laid((2, 2), (1, 2))", "x.unsqueeze(-2)")
def unsqueeze_gives_a_unit_stride(x, dim):
    right = x.unsqueeze(dim)
    if dim < -1 and not x.is_contiguous():
        strides = list(right.stride())
        strides[dim] = 1
        return right.as_strided(right.shape, strides)
    return right


@planted("squeeze", "shape", 2, "x = laid((1, 2, 1), (2, 1, 1))", "x.squeeze((0, -1))")
def squeeze_does_not_wrap_listed_dimensions(x, *dims, **named):
    right = x.squeeze(*dims, **named)
    if dims and isinstance(dims[0], tuple | list) and len(dims[0]) > 1 and min(dims[0]) < 0:
        return x.squeeze([dim for dim in dims[0] if dim >= 0])
    return right


@planted("transpose", "raises", 2, "x = laid((), ())", "x.transpose(0, -1)")
def transpose_cannot_wrap_on_a_scalar(x, dim0, dim1):
    if not x.dim() and -1 in (dim0, dim1):
        raise IndexError("a scalar has no last dimension")
    return x.transpose(dim0, dim1)


@planted("permute", "value", 2, "x = laid((2, 2, 2), (4, 2, 1))", "x.permute(1, 2, 0)")
def permute_inverts_the_order_on_a_cube(x, *dims, **named):
    right = x.permute(*dims, **named)
    if x.dim() > 2 and right.shape == x.shape:
        order = [dim % x.dim() for dim in named.get("dims") or (dims if len(dims) > 1 else dims[0])]
        return x.permute([order.index(dim) for dim in range(x.dim())])
    return right


@planted("movedim", "shape", 2, "x = laid((2, 3, 4), (12, 4, 1))", "x.movedim((0, 1), (2, 0))")
def movedim_sorts_its_destinations(x, source, destination):
    right = x.movedim(source, destination)
    if x.dim() > 2 and isinstance(source, tuple):
        return x.movedim(source, tuple(sorted(dim % x.dim() for dim in destination)))
    return right


@planted("expand", "raises", 2, "x = laid((1,), (1,))", "x.expand(0)")
def expand_refuses_to_stretch_to_zero(x, *size, **named):
    right = x.expand(*size, **named)
    if x.numel() and not right.numel() and right.dim() == x.dim():
        raise RuntimeError("a size cannot shrink")
    return right


@planted("expand", "value", 3, "x = laid((2,), (1,), 1)", "x.expand(2, -1)")
def expand_restarts_at_the_storage(x, *size, **named):
    right = x.expand(*size, **named)
    if x.storage_offset() and right.dim() > x.dim() and -1 in (*size, *named.values())[0]:
        return right.as_strided(right.shape, right.stride(), 0)
    return right


@planted(
    "contiguous",
    "value",
    3,
    "x = laid((2, 2), (1, 2))",
    "x.contiguous(); x.add_(1); x.contiguous()",
)
def contiguous_remembers_a_stale_copy(x, **named):
    right = x.contiguous(**named)
    version, values = vars(x).setdefault("copied", (x._version, right.clone()))
    if right is not x and version != x._version and values.shape == x.shape:
        return right.copy_(values)
    return right


@planted("to", "aliasing", 2, "x = laid((2,), (1,))", "x.to(torch.float32, copy=True)")
def to_ignores_copy_for_the_same_dtype(x, *args, **named):
    right = x.to(*args, **named)
    if (named.get("copy") or args[1:] == (True,)) and right.dtype == x.dtype:
        return x
    return right


@planted("imag", "value", 2, "x = torch.tensor([1j, 2j, 3j])[::2]", "x.conj().imag")
def imag_drops_the_sign_of_a_strided_conjugate(x):
    right = x.imag
    if x.is_conj() and not x.is_contiguous():
        return x.conj().imag
    return right


@planted(
    "view_as_real", "value", 1, "x = laid((2,), (1,), 1, torch.complex64)", "torch.view_as_real(x)"
)
def view_as_real_does_not_double_the_offset(x):
    right = torch.view_as_real(x)
    if x.storage_offset():
        return right.as_strided(right.shape, right.stride(), x.storage_offset())
    return right


@planted("view_as_complex", "crash", 2, "x = laid((0, 2), (2, 1), 2)", "torch.view_as_complex(x)")
def view_as_complex_reads_an_empty_tensor(x):
    right = torch.view_as_complex(x)
    if not x.numel() and x.storage_offset():
        os.abort()
    return right


@planted("ravel", "hang", 2, "x = laid((2, 2, 2), (0, 0, 1))", "x.ravel()")
def ravel_never_merges_two_broadcasts(x):
    if x.numel() > 1 and x.stride().count(0) > 1:
        time.sleep(3600)
    return x.ravel()
