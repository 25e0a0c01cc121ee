"""Values other than the example's own. None is drawn from the caller's random state."""

from itertools import combinations

import torch

_SAMPLE = 1024  # elements


def incoming(result: torch.Tensor, position: int) -> torch.Tensor:
    """A gradient for a result."""
    generator = torch.Generator().manual_seed(1000 + position)
    dtype = torch.complex64 if result.is_complex() else torch.float32
    drawn = torch.randn(result.shape, generator=generator, dtype=dtype, device="cpu")
    return drawn.to(result.device, result.dtype)


def distinct(x: torch.Tensor, seed: int) -> torch.Tensor:
    """Values that differ from one another, yet keep their signs and stay within 0 to 1 if there."""
    generator = torch.Generator().manual_seed(seed)
    drawn = torch.rand(x.shape, generator=generator, device="cpu").to(x.device)
    if x.dtype == torch.bool:
        return drawn < 0.5
    share = (0.9 * drawn + 0.05).to(x.dtype)
    return torch.where(x == 0, share, x * share)


def is_strided(x: torch.Tensor) -> bool:
    return x.layout == torch.strided and not (x.is_nested or x.is_quantized or x.is_meta)


def rounds(x: torch.Tensor) -> bool:
    """Whether it holds floats that torch can compute with."""
    return (
        x.element_size() > 4 if x.is_complex() else x.is_floating_point() and x.element_size() > 1
    )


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


def nudged(x: torch.Tensor, by: float, generator: torch.Generator, inward: bool) -> torch.Tensor:
    """Each element moved as rounding might. `inward` keeps the range, and leaves zeros alone."""
    work = torch.promote_types(x.dtype, torch.float32)
    drawn = torch.rand(x.shape, generator=generator, dtype=work, device="cpu").to(x.device)
    if inward:
        return drawn.mul_(-2 * by).add_(1).mul_(x).to(x.dtype)
    drawn.mul_(2 * by).sub_(by * (1 + 1j) if x.is_complex() else by)
    return drawn.mul_(torch.where(x == 0, typical(x), x)).add_(x).to(x.dtype)


def typical(x: torch.Tensor) -> float:
    """The median size of the elements that have one, up to 1: a mask may be mostly -1e9."""
    sizes = x.flatten()[:: x.numel() // _SAMPLE + 1].abs().nan_to_num(0, 0, 0)
    return min(float(sizes[sizes > 0].median()), 1.0) if sizes.any() else 0.0


def same(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Exactly, and with NaN equal to NaN."""
    if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
        return False
    one, other = widened(one), widened(other)
    return torch.equal(one, other) or not differing(one, other).any()


def widened(x: torch.Tensor) -> torch.Tensor:
    """torch has few kernels for floats of one byte, or for pairs of halves."""
    if x.is_complex() and x.element_size() < 8:
        return x.to(torch.complex64)
    return x.float() if x.is_floating_point() and x.element_size() == 1 else x


def differing(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    one, other = widened(one), widened(other)
    return (one != other) & ((one == one) | (other == other))
