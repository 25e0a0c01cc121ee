"""Faults that hide behind the ops and traits of bugs that the built-in baselines list."""

from collections.abc import Callable
from typing import NamedTuple

import torch


class Fault(NamedTuple):
    target: str
    op: str
    beside: tuple[str, ...]  # the other ops to search
    when: Callable  # of the first operand
    wrong: Callable  # of the right result


def spread(y):
    return y.new_empty((*y.shape, 2))[..., 0].copy_(y)


def reversed_order(y):
    order = list(range(y.dim()))[::-1]
    return y.permute(order).contiguous().permute(order)


def shifted(y):
    return y.new_empty((2, *y.shape))[1].copy_(y)


def refuse(y):
    raise RuntimeError("unsupported operation: more than one element of the written-to tensor")


def strided(x):
    return not x.is_contiguous()


def offset(x):
    return x.storage_offset() > 0


def rank(least):
    return lambda x: x.dim() >= least


WRITES = ("fill_", "add_")
FAULTS = {
    "roll_spreads_a_permuted_tensor": Fault("fake", "roll", (), strided, spread),
    "roll_reverses_rank_4": Fault("fake", "roll", (), rank(4), reversed_order),
    "copysign_spreads_a_permuted_tensor": Fault("fake", "copysign", (), strided, spread),
    "copysign_reverses_at_an_offset": Fault("fake", "copysign", (), offset, reversed_order),
    "floor_divide_shifts_a_permuted_tensor": Fault("fake", "floor_divide", (), strided, shifted),
    "add_packs_rank_3": Fault("fake", "add", (), rank(3), lambda y: y.contiguous()),
    "cat_of_rank_4_gains_a_dimension": Fault("fake", "cat", (), rank(4), lambda y: y[None]),
    "slice_scatter_refuses_an_offset": Fault("fake", "slice_scatter", (), offset, refuse),
    "clone_of_a_strided_tensor_is_doubled": Fault(
        "functionalize", "clone", WRITES, strided, lambda y: y + y
    ),
    "flip_at_an_offset_is_zero": Fault("functionalize", "flip", WRITES, offset, torch.zeros_like),
    "unfold_of_rank_2_is_flipped": Fault(
        "functionalize", "unfold", WRITES, rank(2), lambda y: y.flip(-1)
    ),
    "add_to_a_strided_tensor_is_doubled": Fault(
        "functionalize", "add_", (), strided, lambda y: y.mul_(2)
    ),
    "fill_at_an_offset_is_inverted": Fault(
        "functionalize", "fill_", ("clone",), offset, lambda y: y.copy_(y == 0)
    ),
    "as_strided_of_rank_3_copies": Fault(
        "functionalize", "as_strided", WRITES, rank(3), lambda y: y.clone()
    ),
    "slice_scatter_spreads_a_strided_tensor": Fault(
        "functionalize", "slice_scatter", WRITES, strided, spread
    ),
    "neg_of_a_strided_tensor_does_nothing": Fault(
        "aot_eager", "neg", WRITES, strided, lambda y: 0 - y
    ),
    "unfold_of_rank_2_copies": Fault("aot_eager", "unfold", WRITES, rank(2), lambda y: y.clone()),
    "mul_of_a_strided_tensor_is_cleared": Fault(
        "aot_eager", "mul_", ("clone",), strided, lambda y: y.zero_()
    ),
    "contiguous_at_an_offset_is_doubled": Fault(
        "aot_eager", "contiguous", WRITES, offset, lambda y: y + y
    ),
    "fill_of_rank_3_is_refused": Fault("aot_eager", "fill_", ("clone",), rank(3), refuse),
}


def plant(name):
    """Patch torch, but only for the target's tensors, so that eager and a stand-in stay right."""
    target, op, _, when, wrong = FAULTS[name]

    def the_targets(x):
        plain = type(x) is torch.Tensor
        return plain and torch._is_functional_tensor(x) if target == "functionalize" else not plain

    def patched(right):
        def call(*args, **kwargs):
            y = right(*args, **kwargs)
            x = args[0][0] if isinstance(args[0], tuple | list) else args[0]
            hit = isinstance(x, torch.Tensor) and the_targets(x) and "out" not in kwargs
            return wrong(y) if hit and when(x) else y

        return call

    # Dynamo knows torch's functions by identity, so there only the methods can be replaced. It
    # declines such a method on an input, so its fault needs another op that makes a tensor.
    for home in (torch.Tensor,) if target == "aot_eager" else (torch.Tensor, torch):
        if hasattr(home, op):
            setattr(home, op, patched(getattr(home, op)))
