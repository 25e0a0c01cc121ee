"""How far a result may honestly move. Layout changes the order of a sum, and who wins a tie."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from stridecheck.conformance.rounding.precision import Precision
from stridecheck.conformance.tensors import differing

_SAMPLED = 1024  # elements


def coarsest(dtypes: Iterable[torch.dtype]) -> Precision:
    """Of those that arithmetic is done in."""
    floats = [d for d in dtypes if (d.is_floating_point or d.is_complex) and d.itemsize > 1]
    return Precision(max((torch.finfo(dtype).eps for dtype in floats), default=0.0))


class Mismatch(NamedTuple):
    """The elements of a result that differ, by their row-major positions."""

    positions: Tensor
    errors: Tensor  # infinite where one side is not finite
    allowed: Tensor

    def where(self, kept: Tensor) -> "Mismatch":
        (at,) = kept.nonzero(as_tuple=True)
        return self if len(at) == self.size else Mismatch(*(each[at] for each in self))

    def tightened(
        self, tolerance: tuple[float, float], expected: Tensor, at: int
    ) -> tuple[float, float]:
        """An `rtol` and an `atol` for the whole, under which this element is still wrong."""
        rtol, atol = tolerance
        size = workable(expected.flatten())[self.positions[at]].abs().nan_to_num(0, 0)
        return rtol, min(
            atol, max(float((self.allowed[at] + self.errors[at]) / 2 - rtol * size), 0)
        )

    @property
    def size(self) -> int:
        return len(self.positions)


def is_inexact(x: Tensor) -> bool:
    return x.is_floating_point() or x.is_complex()


def distance(one: Tensor, other: Tensor) -> Tensor:
    """0 where they are the same, and otherwise infinite if either is not finite."""
    one, other = workable(one), workable(other)
    apart = (one - other if is_inexact(one) else (one - other).float()).abs()
    apart.nan_to_num_(torch.inf, torch.inf)
    return apart.masked_fill_(~differing(one, other), 0)


def beyond(expected: Tensor, actual: Tensor, rtol: float, atol: float | None) -> Mismatch:
    """With no `atol`, it is `rtol` of the median of those that differ, or of a typical element.

    The largest value would be a poor scale: one masked logit would hide every error.
    """
    if expected.numel() > _SAMPLED and rounds(expected) and _is_near(expected, actual, rtol, atol):
        expected = actual = expected.new_empty(0)
    (positions,) = differing(expected, actual).flatten().nonzero(as_tuple=True)
    wanted, got = (workable(x.flatten())[positions] for x in (expected, actual))
    errors = distance(wanted, got)
    if not is_inexact(expected) or not len(positions):
        return Mismatch(positions, errors, torch.zeros_like(errors))
    sizes = wanted.abs().nan_to_num_(0, 0)
    if atol is None:  # the least step between two numbers is no error either
        least = torch.finfo(expected.dtype).smallest_normal * torch.finfo(expected.dtype).eps
        allowed = (
            sizes.clamp_(min=max(float(sizes.median()), typical(workable(expected))))
            .mul_(rtol)
            .add_(least)
        )
    else:
        allowed = sizes.mul_(rtol).add_(atol)
    return Mismatch(positions, errors, allowed).where(errors > allowed)


def _is_near(expected: Tensor, actual: Tensor, rtol: float, atol: float | None) -> bool:
    """True only if `beyond` would find nothing. It takes a twentieth of the time."""
    expected, actual = workable(expected), workable(actual)
    sizes = expected.abs().clamp_(min=typical(expected)) if atol is None else expected.abs()
    errors = (expected - actual).abs() if expected.is_complex() else (expected - actual).abs_()
    return bool(errors.sub_(sizes, alpha=rtol).max() <= (atol or 0))


def workable(x: Tensor) -> Tensor:
    """In a dtype that can be indexed and subtracted without loss."""
    if x.is_complex():
        return x.to(torch.promote_types(x.dtype, torch.complex64))
    if x.is_floating_point():
        return x if x.element_size() >= 4 else x.float()
    return x.long()


def rounds(x: Tensor) -> bool:
    """Whether it holds floats that torch can compute with."""
    return (
        x.element_size() > 4 if x.is_complex() else x.is_floating_point() and x.element_size() > 1
    )


def typical(x: Tensor) -> float:
    """The median size of the elements that have one, up to 1: a mask may be mostly -1e9."""
    sizes = x.flatten()[:: x.numel() // _SAMPLED + 1].abs().nan_to_num(0, 0, 0)
    return min(float(sizes[sizes > 0].median()), 1.0) if sizes.any() else 0.0
