"""Faults in the ops that change elements in place."""

import torch

from benchmarks.faults.planting import planted


@planted("fill_", "value", 2, "x = laid((2,), (2,), 1)", "x.fill_(0)")
def fill_with_zero_clears_the_gaps(x, value):
    x.fill_(value)
    if x.dim() == 1 and x.numel() and x.stride(0) > 1 and isinstance(value, int) and not value:
        x.as_strided(((len(x) - 1) * x.stride(0) + 1,), (1,)).zero_()
    return x


@planted("fill_", "value", 2, "x = laid((2,), (1,), 0, torch.complex64)", "x.conj().fill_(1j)")
def fill_ignores_the_conjugate_bit(x, value):
    x.fill_(value)
    if x.is_conj() and isinstance(value, complex):
        x.conj().fill_(value)
    return x


@planted("zero_", "value", 2, "x = laid((2, 2), (1, 2), 1)", "x.zero_()")
def zero_starts_at_the_storage(x):
    if x.storage_offset() and not x.is_contiguous() and x.transpose(0, -1).is_contiguous():
        x.as_strided(x.shape, x.stride(), 0).zero_()
    return x.zero_()


@planted("add_", "value", 2, "x = laid((17,), (2,))", "x.add_(1)")
def add_skips_the_tail_of_a_strided_vector(x, other, **named):
    before = x.clone()
    x.add_(other, **named)
    if x.dim() and x.shape[-1] > 16 and x.stride(-1) > 1:
        tail = x.shape[-1] // 16 * 16
        x[..., tail:] = before[..., tail:]
    return x


@planted("add_", "value", 2, "x = laid((2, 2), (2, 1)); y = laid((2,), (1,))", "x.add_(y, alpha=2)")
def add_drops_alpha_when_it_broadcasts(x, other, **named):
    before = x.clone()
    x.add_(other, **named)
    if named and isinstance(other, torch.Tensor) and 0 < other.dim() < x.dim():
        x.copy_(before.add_(other))
    return x


@planted("add_", "raises", 2, "x = laid((4,), (1,))", "x[::2].add_(x[1::2])")
def add_refuses_interleaved_operands(x, other, **named):
    shared = isinstance(other, torch.Tensor) and other.untyped_storage() is x.untyped_storage()
    if shared and not x.is_contiguous() and abs(other.storage_offset() - x.storage_offset()) == 1:
        raise RuntimeError("the operands overlap")
    return x.add_(other, **named)


@planted("copy_", "value", 3, "x = laid((2, 2), (2, 1)); y = laid((2, 2), (1, 2))", "x.copy_(y)")
def copy_of_a_square_transpose_is_a_memcpy(x, other, *rest):
    x.copy_(other, *rest)
    square = isinstance(other, torch.Tensor) and x.dim() == 2 and other.shape == x.shape[::-1]
    if square and x.is_contiguous() and other.t().is_contiguous() and other.dtype == x.dtype:
        x.copy_(other.t())
    return x


@planted(
    "copy_", "value", 2, "x = laid((2,), (1,)); y = laid((2,), (0,), 3, torch.int32)", "x.copy_(y)"
)
def copy_converts_only_the_first_of_a_broadcast(x, other, *rest):
    before = x.clone()
    x.copy_(other, *rest)
    if isinstance(other, torch.Tensor) and other.dtype != x.dtype and other.stride()[:1] == (0,):
        x[1:] = before[1:]
    return x


@planted("copy_", "raises", 1, "x = laid((2,), (0,)); y = laid((2,), (1,))", "x.copy_(y)")
def copy_accepts_a_broadcast_destination(x, other, *rest):
    if x.dim() == 1 and x.stride(0) == 0:
        return x
    return x.copy_(other, *rest)


@planted("setitem", "value", 2, "x = laid((2, 2), (1, 2))", "x[[0]] = 0")
def assignment_by_list_goes_to_a_copy(x, index, value):
    if isinstance(index, list) and not x.is_contiguous():
        x = x.clone()
    x[index] = value


@planted("setitem", "raises", 2, "x = laid((2,), (1,)); y = laid((1, 2), (2, 1))", "x[:] = y")
def assignment_keeps_leading_ones(x, index, value):
    x[index] = value
    if isinstance(index, slice) and isinstance(value, torch.Tensor) and value.dim() > x.dim():
        raise RuntimeError("the value has too many dimensions")


@planted("mul_", "value", 2, "x = laid((2,), (2,))", "x.mul_(x)")
def mul_by_itself_is_done_twice(x, other):
    x.mul_(other)
    if other is x and not x.is_contiguous():
        x.mul_(x)
    return x


@planted("clamp_", "value", 2, "x = laid((2,), (2,))", "x.clamp_(None, 2)")
def clamp_from_above_goes_to_a_copy(x, min=None, max=None):
    if min is None and not x.is_contiguous():
        x.clone().clamp_(min, max)
        return x
    return x.clamp_(min, max)


@planted("sub_", "value", 3, "x = laid((2,), (1,), 1)", "x.add_(1); x.sub_(1)")
def second_write_to_a_slice_is_lost(x, other, **named):
    before = x.clone()
    written = x._version
    x.sub_(other, **named)
    if written and x._is_view() and x.storage_offset():
        x.copy_(before)
    return x
