"""Elements as Python numbers, for a library whose tensors are not torch's."""

from cmath import isfinite
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from stridecheck.conformance.rounding.precision import Precision

_FEW = 256  # integers, among which each tie can be told


@dataclass(frozen=True, eq=False)
class Near:
    """An expected value. It is equal to any number within its slack."""

    value: float | complex
    slack: float

    def __eq__(self, other: object) -> bool:
        near = isinstance(other, int | float | complex) and abs(other - self.value) <= self.slack
        return near or other is self

    def __repr__(self) -> str:
        return repr(self.value)


def widened_values(
    values: Sequence[Any], runs: Sequence[Sequence[Any]], dtype: str, enough: bool
) -> list[Any]:
    """As far as they hold in all the nudged `runs`, of which there may not be `enough` to move
    every tie. None stands for an element that is anyone's guess."""
    precision = Precision.of(dtype)
    if not precision.eps and (len(values) > _FEW or not enough):
        return [None] * len(values)
    sizes = [abs(value) for value in values if value and isfinite(value)]
    typical = min(median(sizes), 1.0) if sizes else 0.0  # a mask may be mostly -1e9
    return [_widen(value, others, precision, typical) for value, *others in zip(values, *runs)]


def _widen(value: Any, others: Sequence[Any], precision: Precision, typical: float) -> Any:
    """An integer that moves at all is a tie, or lies on a threshold."""
    if precision.eps and all(x is not None and isfinite(x) for x in (value, *others)):
        moved = max(abs(other - value) for other in others)
        return Near(value, precision.allowed(max(abs(value), typical), moved))
    return value if all(repr(other) == repr(value) for other in others) else None
