"""How far a program's values may honestly move. It is run again with each rounded result nudged
and each tie broken another way, and what moves then may move on a target."""

from cmath import isfinite
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any

from stridecheck.conformance.programs.oracles.choice import expect
from stridecheck.conformance.rounding.precision import Precision
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program.trace import Seen, Trace, Traced

_MOST_PAIRS = 12  # of opposite nudges; the middle one of three equals must move in one of them
_ELEMENTS_IN_ALL = 1_000_000  # so a larger program gets fewer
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


class Leeway:
    def __init__(self, case: Traced, stepwise: bool) -> None:
        self._case = case
        self._stepwise = stepwise
        self.left_out = False  # whether any element was found to be anyone's guess

    def loosened(self, seen: Seen, call: int, at: int) -> Seen:
        """What was `seen` at one moment, as far as it holds under any rounding."""
        stages = (
            trace.calls[call : call + 1] if call >= 0 else [trace.setup] for trace in self._runs
        )
        others = [moment.seen for stage in stages for run in stage for moment in run[at : at + 1]]
        loose = {}
        for name, x in seen.items():
            alike = [other[name] for other in others if name in other]
            if any(_outline(y) != _outline(x) for y in alike):
                self.left_out = True
            elif type(x) is Observation:
                loose[name] = x._replace(
                    values=self._widened(x.values, [y.values for y in alike], x.dtype),
                    memory=x.memory and self._widened(x.memory, [y.memory for y in alike], x.dtype),
                )
            else:
                loose[name] = x
        return loose

    @cached_property
    def _runs(self) -> list[Trace]:
        program, trace = self._case
        moments = (moment for stage in (trace.setup, *trace.calls) for moment in stage)
        elements = sum(x.numel() for moment in moments for x in moment.operands)
        pairs = max(1, min(_MOST_PAIRS, _ELEMENTS_IN_ALL // (elements + 1)))
        nudges = [sign * seed for seed in range(1, pairs + 1) for sign in (1, -1)]
        return [expect(program, self._stepwise, nudge, trace.thorough).trace for nudge in nudges]

    def _widened(self, values: Sequence[Any], runs: list[Any], dtype: str) -> Sequence[Any]:
        """Where nothing moved at all, nothing was rounded, and the values stay exact."""
        runs = [run for run in runs if run and len(run) == len(values) and run != values]
        if not runs:
            return values
        precision = Precision.of(dtype)
        if not precision.eps and (len(values) > _FEW or len(self._runs) < 2 * _MOST_PAIRS):
            self.left_out = True  # of so many ties, or in so few runs, some stay put by chance
            return [None] * len(values)
        sizes = [abs(value) for value in values if value and isfinite(value)]
        typical = min(median(sizes), 1.0) if sizes else 0.0  # a mask may be mostly -1e9
        wide = [_widen(value, others, precision, typical) for value, *others in zip(values, *runs)]
        self.left_out |= any(new is None and old is not None for old, new in zip(values, wide))
        return wide


def _widen(value: Any, others: Sequence[Any], precision: Precision, typical: float) -> Any:
    """An integer that moves at all is a tie, or lies on a threshold."""
    if precision.eps and all(x is not None and isfinite(x) for x in (value, *others)):
        moved = max(abs(other - value) for other in others)
        return Near(value, precision.rounding * max(abs(value), typical) + precision.noise * moved)
    return value if all(repr(other) == repr(value) for other in others) else None


def _outline(x: Any) -> Any:
    return x.shape if type(x) is Observation else repr(x)
