"""How far results move when what they are computed from is nudged. It is measured as needed."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from stridecheck.conformance.rounding.nudges import Nudge
from stridecheck.conformance.rounding.precision import Precision
from stridecheck.conformance.rounding.tensors import (
    Mismatch,
    coarsest,
    distance,
    is_inexact,
    typical,
    workable,
)
from stridecheck.conformance.tensors import is_strided

K = TypeVar("K")
_NUDGES_AT_ONCE = 4
# The later nudges go as far as an error may, to find the thresholds within that reach.
_REACH = 8
_TIMES = (1,) * 16 + (_REACH,) * 16
_TIMES_FOR_TIES = (32,) * 16  # as far as plain rounding; only what these overturn counts
_A_JUMP = 0.01  # of an element's size: no longer rounding, though rounding may have caused it


def nudge_numbered(seed: int) -> Nudge:
    """As a Noise would ask for it, counting from 1."""
    return Nudge(seed, _TIMES[seed - 1])


class Noise(Generic[K]):
    def __init__(
        self,
        expected: Mapping[K, Tensor],
        nudged: Callable[[Nudge], Mapping[K, Any]],
        operands: Collection[Tensor],
        dtypes: Collection[torch.dtype],
        has_ties: bool = False,
    ) -> None:
        """The `dtypes` are all that the results were computed in. If the operands were made equal,
        rounding may pick one of many answers, too firmly for a small nudge to change it."""
        self._expected, self._nudged = expected, nudged
        self._left = [*enumerate(_TIMES + _TIMES_FOR_TIES * has_ties, 1)]  # seeds, and how far
        self._operands, self._coarsest = operands, coarsest(dtypes)
        self._moved: dict[K, Tensor] = {}
        self._overflowed: dict[K, Tensor] = {}

    def judge(self, key: K, found: Mismatch, precision: Precision) -> tuple[Mismatch, int]:
        """The elements that it does not explain; and how many it explains only as ties or jumps."""
        while (wrong := self._unexplained(key, found, precision)).size and self._measure():
            pass
        if wrong.size == found.size:
            return wrong, 0
        # What remains of terms that cancel is all rounding, but small beside those terms.
        terms = (typical(workable(x)) for x in self._operands if is_strided(x) and is_inexact(x))
        least = self._coarsest.eps**0.5 * max(terms, default=0.0)
        jump = max(_A_JUMP, 8 * self._coarsest.rounding) / (precision.rounding or 1)
        jumped = found.errors > (found.allowed * jump).clamp(min=least)
        return wrong, max(int(jumped.sum()) - wrong.size, 0)

    def most(self, key: K) -> float:
        return float(self._moved[key].max()) if key in self._moved else 0.0

    def _unexplained(self, key: K, found: Mismatch, precision: Precision) -> Mismatch:
        """An element that moves by much of its size is open: it may go as far as any other has."""
        if key not in self._moved:
            return found
        (positions, errors, allowed), expected = found, self._expected[key]
        moved = self._moved[key][positions]
        if not is_inexact(expected):
            return found.where((moved == 0) | (errors > 2 * self.most(key)))
        sizes = workable(expected.flatten())[positions].abs()
        is_open = self._overflowed[key][positions] | (moved > sizes / 4)
        allowed = allowed + precision.allowed(0, moved).maximum(is_open * self.most(key))
        explained = (errors <= allowed) | (errors.isinf() & self._overflowed[key][positions])
        return Mismatch(positions, errors, allowed).where(~explained)

    def _measure(self) -> bool:
        now, self._left = self._left[:_NUDGES_AT_ONCE], self._left[_NUDGES_AT_ONCE:]
        for seed, times in now:
            results = self._nudged(Nudge(seed, times))
            for key, wanted in self._expected.items():
                if isinstance(got := results.get(key), Tensor) and got.shape == wanted.shape:
                    self._add(key, distance(wanted, got).flatten(), times)
        return bool(now)

    def _add(self, key: K, apart: Tensor, times: int) -> None:
        wanted = self._expected[key]
        if times > _REACH:
            if not is_inexact(wanted):
                return
            sizes = workable(wanted).abs().flatten().clamp(min=typical(workable(wanted)))
            apart = apart.where(apart.isfinite() & (apart > sizes / 2), 0)
        self._overflowed[key] = apart.isinf() | self._overflowed.get(key, False)
        apart.nan_to_num_(posinf=0).div_(min(times, _REACH) if is_inexact(wanted) else 1)
        self._moved[key] = torch.maximum(self._moved.get(key, apart), apart)
