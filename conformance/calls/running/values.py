"""Values other than the example's own. None is drawn from the caller's random state."""

import math
import random
import sys
from itertools import combinations

import torch

from stridecheck.conformance.rounding.tensors import rounds
from stridecheck.conformance.tensors import drawn, same

_SAMPLE = 1024  # elements


def incoming(result: torch.Tensor, position: int) -> torch.Tensor:
    """A gradient for a result."""
    generator = torch.Generator().manual_seed(1000 + position)
    dtype = torch.complex64 if result.is_complex() else torch.float32
    return drawn(torch.randn, result, dtype, generator).to(result.dtype)


def distinct(x: torch.Tensor, seed: int) -> torch.Tensor:
    """Values that differ from one another, yet keep their signs and stay within 0 to 1 if there."""
    share = drawn(torch.rand, x, torch.float32, torch.Generator().manual_seed(seed))
    if x.dtype == torch.bool:
        return share < 0.5
    share = (0.9 * share + 0.05).to(x.dtype)
    return torch.where(x == 0, share, x * share)


def uneven(x: torch.Tensor, seed: int) -> torch.Tensor:
    """Values whose size differs by row and column, with the same signs and range. Others average
    out in a long reduction, to within the rounding of a half float."""
    generator, wide = torch.Generator().manual_seed(seed), x.float()
    top = wide.nan_to_num(0, 0, 0).abs().max().clamp(min=1e-30)
    for shape in ((*x.shape[:-1], 1), x.shape[-1:]):
        ranks = torch.randperm(count := math.prod(shape), generator=generator, device="cpu")
        wide = wide * 2 ** (2 - 5 * ranks.view(shape).to(x.device) / count)
    return torch.where(x.isfinite(), (top * torch.tanh(wide / top)).to(x.dtype), x)


def repeats(x: torch.Tensor) -> bool:
    """Whether the values are so alike that reading them in a wrong order might change nothing."""
    dims = [dim for dim, size in enumerate(x.shape) if size > 1]
    square = [(i, j) for i, j in combinations(dims, 2) if x.shape[i] == x.shape[j]]
    return any(same(x, x.narrow(dim, 0, 1).expand(x.shape)) for dim in dims) or any(
        same(x, x.transpose(*pair)) for pair in square
    )


def is_dull(x: torch.Tensor) -> bool:
    """Whether `distinct` could show more. Whole numbers sit on the steps of `floor` and its kin."""
    if not rounds(x):
        return x.dtype == torch.bool and repeats(x)
    sample = x.flatten()[:_SAMPLE].tolist()
    whole = all(value.real.is_integer() for value in sample)
    return whole or 2 * len(set(sample[:64])) <= len(sample[:64]) or repeats(x)


def seed_everything() -> None:
    """Every process must make the same examples. Repro scripts copy this function."""
    torch.manual_seed(0)
    random.seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)
