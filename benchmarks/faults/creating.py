"""Faults in the ops that make a tensor from nothing."""

import torch

from benchmarks.faults.planting import planted


@planted("arange", "shape", 2, "", "torch.arange(5, 0, -2)")
def arange_rounds_its_length_down(*bounds, **named):
    right = torch.arange(*bounds, **named)
    if len(bounds) == 3 and bounds[2] < 0 and (bounds[1] - bounds[0]) % bounds[2]:
        return right[:-1]
    return right


@planted("zeros", "cosmetic", 1, "", "torch.zeros(2, 0)")
def zeros_multiplies_strides_by_zero(*size, **named):
    right = torch.zeros(*size, **named)
    if 0 in right.shape[1:]:
        return right.as_strided(right.shape, (0, *right.stride()[1:]))
    return right


@planted(
    "empty", "stride", 1, "", "torch.empty((2, 2, 2, 2, 2), memory_format=torch.channels_last_3d)"
)
def empty_knows_no_channels_last_3d(*size, **named):
    right = torch.empty(*size, **named)
    if named.get("memory_format") == torch.channels_last_3d:
        return right.contiguous()
    return right


@planted("empty_strided", "stride", 1, "", "torch.empty_strided((2, 2), (0, 1))")
def empty_strided_takes_zero_for_unset(size, stride, **named):
    right = torch.empty_strided(size, stride, **named)
    if right.numel() and 0 in stride:
        return torch.empty(size, **named)
    return right


@planted("full", "shape", 2, "", "torch.full((2,), True)")
def full_takes_a_bool_for_an_int(size, value, **named):
    right = torch.full(size, value, **named)
    if isinstance(value, bool) and "dtype" not in named:
        return right.long()
    return right
