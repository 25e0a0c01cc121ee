"""Move values as rounding might have, to see how far a result then moves."""

import torch
from torch import Tensor

from stridecheck.conformance.rounding.tensors import coarsest, is_inexact, typical
from stridecheck.conformance.tensors import drawn


class Nudge:
    """Moves each element of a tensor as its rounding might, or so many `times` as far."""

    def __init__(self, seed: int, times: int) -> None:
        self._generator, self._times = torch.Generator().manual_seed(seed), times
        self.seed = seed
        self._inward = seed % 4 == 0  # which keeps the range, and leaves zeros alone

    def __call__(self, x: Tensor, *others: torch.dtype) -> Tensor:
        """By the coarsest of its dtype and any `others`. A half float's step is large already."""
        precision = coarsest([x.dtype, *others])
        by = precision.nudge * (1 if precision.is_half else self._times)
        work = torch.promote_types(x.dtype, torch.float32)
        moves = drawn(torch.rand, x, work, self._generator)
        if self._inward:
            return moves.mul_(-2 * by).add_(1).mul_(x).to(x.dtype)
        moves.mul_(2 * by).sub_(by * (1 + 1j) if x.is_complex() else by)
        sizes = x if x.all() else torch.where(x == 0, typical(x), x)
        return moves.mul_(sizes).add_(x).to(x.dtype).where(x.isfinite(), x)


def nudge_in_place(x: Tensor, nudge: int) -> None:
    """A result may have been rounded the other way. A zero is left, as it seldom was rounded."""
    if is_inexact(x):
        draw = _draw(x, nudge, -1)
        size = coarsest([x.dtype]).nudge
        x.data.copy_(x.detach() * (1 + size * (draw.sign() + draw) / 2))


def nudged_widely(x: Tensor, size: float, nudge: int, which: int) -> Tensor:
    sizes = x.detach().abs().nan_to_num(0, 0)
    typical = sizes[sizes > 0].median().nan_to_num(1)
    moved: Tensor = x + size * _draw(x, nudge, which) * sizes.where(sizes > 0, typical)
    return moved.clone(memory_format=torch.contiguous_format)


def _draw(x: Tensor, nudge: int, which: int) -> Tensor:
    """From -1 to 1, for each element."""
    generator = torch.Generator().manual_seed(hash((abs(nudge), which, x.numel())))
    draw = torch.rand(x.shape, dtype=torch.float64, generator=generator, device="cpu")
    return (2 * draw - 1) * (1 if nudge > 0 else -1)
