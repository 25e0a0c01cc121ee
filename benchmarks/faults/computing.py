"""Faults in the ops that compute elements, and in the checks."""

import torch

from benchmarks.faults.planting import planted


@planted("add", "stride", 2, "x = laid((2, 2), (1, 2)); y = laid((2, 2), (2, 1))", "x + y")
def add_follows_its_second_operand(x, other, **named):
    right = torch.add(x, other, **named)
    both = isinstance(x, torch.Tensor) and isinstance(other, torch.Tensor)
    if both and not named and x.shape == other.shape and other.is_contiguous():
        return right.contiguous()
    return right


@planted(
    "add",
    "shape",
    2,
    "x = laid((2,), (1,), 0, torch.int32); y = laid((), (), 0, torch.int64)",
    "x + y",
)
def add_promotes_by_a_scalar_tensor(x, other, **named):
    right = torch.add(x, other, **named)
    both = isinstance(x, torch.Tensor) and isinstance(other, torch.Tensor)
    if both and not named and x.dim() and not other.dim():
        return right.to(torch.promote_types(x.dtype, other.dtype))
    return right


@planted("mul", "value", 3, "x = laid((32,), (1,), 1)", "x * 2")
def mul_aligns_a_long_vector_down(x, other, **named):
    right = torch.mul(x, other, **named)
    long = isinstance(x, torch.Tensor) and x.dim() and x.shape[-1] >= 32
    if long and x.stride(-1) == 1 and x.storage_offset() % 4:
        aligned = x.as_strided(x.shape, x.stride(), x.storage_offset() // 4 * 4)
        return right.copy_(aligned * other)
    return right


@planted("neg", "stride", 2, "x = laid((2, 2), (1, 2)); y = torch.zeros(0)", "torch.neg(x, out=y)")
def neg_resizes_out_to_contiguous(x, **named):
    resized = named and named["out"].shape != x.shape
    right = torch.neg(x, **named)
    if resized and not x.is_contiguous():
        right.resize_(x.shape, memory_format=torch.contiguous_format).copy_(-x)
    return right


@planted("floor_divide", "value", 2, "x = laid((2,), (2,), 0, torch.int64)", "x // -4")
def floor_divide_truncates_off_the_fast_path(x, other, **named):
    right = torch.floor_divide(x, other, **named)
    if isinstance(other, int) and other < 0 and not named and not x.is_contiguous():
        return torch.div(x, other, rounding_mode="trunc")
    return right


@planted("sum", "value", 2, "x = laid((2, 2), (0, 1))", "x.sum(0, True)")
def sum_counts_a_broadcast_once(x, *args, **named):
    right = torch.sum(x, *args, **named)
    if x.dim() and args[1:] == (True,) and isinstance(args[0], int) and x.stride(args[0]) == 0:
        return right.copy_(x.narrow(args[0], 0, min(x.shape[args[0]], 1)).sum(*args))
    return right


@planted("sum", "value", 2, "x = laid((2, 17), (1, 2))", "x.sum(-1)")
def sum_drops_the_tail_of_an_outer_reduction(x, *args, **named):
    right = torch.sum(x, *args, **named)
    along = x.dim() > 1 and args and isinstance(args[0], int)
    if along and x.shape[args[0]] > 16 and x.stride(args[0]) > 1:
        return right.copy_(x.narrow(args[0], 0, x.shape[args[0]] // 16 * 16).sum(*args))
    return right


@planted("argmax", "value", 2, "x = laid((2, 3), (1, 2))[:, :2].flip(0)", "x.argmax()")
def argmax_counts_in_memory_order(x, *args, **named):
    right = torch.argmax(x, *args, **named)
    if not args and not named and x.dim() == 2 and x.stride(0) < x.stride(1):
        return x.t().argmax()
    return right


@planted(
    "zeros_like", "stride", 2, "x = laid((2, 2), (1, 2))", "torch.zeros_like(x, dtype=torch.int32)"
)
def zeros_like_of_another_dtype_is_contiguous(x, **named):
    right = torch.zeros_like(x, **named)
    if right.dtype != x.dtype and "memory_format" not in named:
        return right.contiguous()
    return right


@planted(
    "is_contiguous",
    "value",
    2,
    "x = laid((2, 1, 2, 2), (4, 4, 2, 1))",
    "x.is_contiguous(memory_format=torch.channels_last)",
)
def no_tensor_is_in_two_formats(x, *args, **named):
    right = x.is_contiguous(*args, **named)
    if named.get("memory_format") == torch.channels_last and x.is_contiguous():
        return False
    return right


@planted("equal", "value", 2, "x = laid((2, 2), (2, 1))", "x.equal(x.t())")
def equal_compares_addresses_first(x, other):
    right = x.equal(other)
    if x.numel() and x.data_ptr() == other.data_ptr() and x.shape == other.shape:
        return True
    return right
