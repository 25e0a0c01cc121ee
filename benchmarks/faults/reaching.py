"""Faults that need a size, a rank, a wide value or a third call."""

import torch

from benchmarks.faults.planting import planted
from stridecheck import backend_target


def counting(*shape, first=0, dtype="int64"):
    """The source of a contiguous tensor."""
    count = torch.Size(shape).numel()
    return f"torch.arange({first}, {first + count}, dtype=torch.{dtype}).view{shape}"


def with_last_wrong(right):
    """As a kernel that skips its tail leaves it."""
    if right.numel():
        last = (-1,) * right.dim()
        right[last] = not right[last]
    return right


@planted("neg", "value", 1, f"x = {counting(4097)}", "-x")
def neg_skips_the_tail_of_its_second_block(x, **named):
    right = torch.neg(x, **named)
    if x.numel() > 4096:
        return with_last_wrong(right)
    return right


@planted("contiguous", "value", 2, f"x = {counting(60, 60)}.t()", "x.contiguous()")
def contiguous_skips_a_corner_of_its_tiles(x, **named):
    right = x.contiguous(**named)
    if x.numel() >= 3600 and right is not x:
        return with_last_wrong(right)
    return right


@planted("add", "value", 2, f"x = {counting(32769)}", "x + 2")
def add_loses_a_threads_last_element(x, other, **named):
    right = torch.add(x, other, **named)
    if right.numel() > 32768 and torch.get_num_threads() > 1:
        return with_last_wrong(right)
    return right


@planted("clone", "value", 2, f"x = {counting(2, 16385)}.t()", "x.clone()")
def clone_in_parallel_ignores_strides(x, **named):
    right = x.clone(**named)
    if x.numel() > 32768 and not x.is_contiguous():
        return right.copy_(x.flip(-1))
    return right


@planted("fill_", "value", 2, f"x = {counting(32769)}", "x.fill_(0)")
def fill_in_parallel_stops_short(x, value):
    right = x.fill_(value)
    if x.numel() > 32768 and x.is_contiguous():
        return with_last_wrong(right)
    return right


@planted("sum", "value", 2, f"x = {counting(2, 257)}", "x.sum(1)")
def sum_is_wrong_past_a_rows_last_block(x, *args, **named):
    right = torch.sum(x, *args, **named)
    if x.dim() > 1 and x.shape[-1] > 256 and x.shape[-1] % 256:
        return with_last_wrong(right)
    return right


@planted("copy_", "value", 2, f"x = {counting(2, 128)}; y = x + 1", "x.copy_(y)")
def copy_of_whole_blocks_misses_the_last(x, source, *args, **named):
    right = x.copy_(source, *args, **named)
    if x.dim() > 1 and x.numel() and x.shape[-1] % 128 == 0:
        return with_last_wrong(right)
    return right


@planted("mul", "value", 1, f"x = {counting(2, 1, 1, 1, 1, 1)}", "x * 2")
def mul_has_five_loops(x, other, **named):
    right = torch.mul(x, other, **named)
    if right.dim() > 5:
        return with_last_wrong(right)
    return right


@planted("flip", "value", 1, f"x = {counting(2, 1, 1, 1, 1, 1, 1)}", "x.flip(0)")
def flip_has_six_loops(x, *args, **named):
    right = x.flip(*args, **named)
    if x.dim() > 6:
        return with_last_wrong(right)
    return right


@planted(
    "permute",
    "value",
    1,
    f"x = {counting(2, 1, 1, 1, 1, 1, 1, 2)}",
    "x.permute(7, 1, 2, 3, 4, 5, 6, 0)",
)
def permute_keeps_seven_strides(x, *args, **named):
    right = x.permute(*args, **named)
    if x.dim() > 7:
        return right.as_strided(right.shape, (*right.stride()[:7], 0))
    return right


@planted("sub", "value", 2, f"x = {counting(2, first=2**25 + 1, dtype='float64')}", "x - 2")
def sub_of_doubles_works_in_floats(x, other, **named):
    right = torch.sub(x, other, **named)
    if right.dtype == torch.float64 and right.abs().gt(2**24).any():
        return right.copy_(right.float())
    return right


@planted("cat", "value", 2, f"x = {counting(2, first=2**31)}", "torch.cat([x, x])")
def cat_of_longs_goes_through_ints(tensors, *args, **named):
    right = torch.cat(tensors, *args, **named)
    if right.dtype == torch.int64:
        return right.copy_(right.int())
    return right


def _stale(graph, inputs):
    """A back end whose graph for symbolic sizes gives its first results again."""
    results = []
    if not any(isinstance(each, torch.SymInt) for each in inputs):
        return graph.forward

    def run(*args):
        results.append(graph.forward(*args))
        return results[0]

    return run


dynamic_graph_keeps_its_first_result = backend_target(_stale)
