"""A layout sets the order of a sum, and like terms round alike, so a long one drifts as no nudge
shows. On the CPU, a layout can make PyTorch add thousands of terms one by one."""

import torch
from torch import Tensor

from stridecheck.conformance.rounding.tensors import coarsest


def add_drift(nudged: Tensor, plain: Tensor, real: Tensor, elements: int) -> None:
    """Add what eager's did, if some order of that many terms could drift so far."""
    usual, most = limits(plain, elements)
    if plain.shape == real.shape and most > usual:
        drift = (real - plain).detach()
        nudged.data.add_(drift.where(drift.abs() <= most * plain.abs(), 0))


def limits(result: Tensor, elements: int) -> tuple[float, float]:
    """The relative error of plain rounding, and of adding terms of one sign in the worst order."""
    precision, terms = coarsest([result.dtype]), elements // max(result.numel(), 1)
    return precision.rounding, terms * min(precision.eps, torch.finfo(torch.float32).eps) / 2
