"""Counts of what became of each step."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal

from reference_impl.layout.classes import classify
from reference_impl.program import Step
from reference_impl.program.trace import Moment
from reports.record import OpTally

Passed = Literal["unspecified", "unsupported", "not_checked"]


class Tally:
    def __init__(self) -> None:
        self._compared: dict[tuple[str, bool, tuple[str, ...]], int] = defaultdict(int)
        self._passed: Counter[tuple[str, Passed]] = Counter()

    def compared(self, moments: Iterable[Moment]) -> None:
        compared = self._compared
        for step, error, operands, _ in moments:
            if step:
                classes = classify(operands[0].layout) if operands else ()
                compared[step.op, error is not None, classes] += 1

    def count(self, outcome: Passed, steps: Iterable[Step | None]) -> None:
        """Steps that were passed over."""
        self._passed.update([(step.op, outcome) for step in steps if step])

    def add(self, other: "Tally") -> None:
        for key, count in other._compared.items():
            self._compared[key] += count
        self._passed += other._passed

    def by_op(self) -> dict[str, OpTally]:
        ops: dict[str, OpTally] = {}
        for (op, raised, classes), count in self._compared.items():
            tally = ops.setdefault(op, OpTally())
            tally.compared += count
            tally.raised += count * raised
            for name in classes:
                tally.layouts[name] = tally.layouts.get(name, 0) + count
        for (op, outcome), count in self._passed.items():
            setattr(ops.setdefault(op, OpTally()), outcome, count)
        return ops
