"""How far a program's values may honestly move. It is run again with each rounded result nudged
and each tie broken another way, and what moves then may move on a target."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from stridecheck.conformance.programs.oracles.choice import expect
from stridecheck.conformance.rounding.lists import widened_values
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program.trace import Seen, Trace, Traced

_MOST_PAIRS = 12  # of opposite nudges; the middle one of three equals must move in one of them
_ELEMENTS_IN_ALL = 1_000_000  # so a larger program gets fewer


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
        wide = widened_values(values, runs, dtype, len(self._runs) == 2 * _MOST_PAIRS)
        self.left_out |= any(new is None and old is not None for old, new in zip(values, wide))
        return wide


def _outline(x: Any) -> Any:
    return x.shape if type(x) is Observation else repr(x)
