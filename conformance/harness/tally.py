"""Counts of what became of each step."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Literal, Protocol

from stridecheck.conformance.privacy import hide
from stridecheck.reports.gaps import Gap
from stridecheck.reports.record import OpTally, TargetRun
from stridecheck.reports.wording import clip

_NUMBERS = re.compile(r"\b0x[0-9a-f]+\b|\b\d+\b")
Passed = Literal["unspecified", "unsupported", "not_checked", "unread"]
Compared = tuple[str, bool, tuple[str, ...]]  # an op, whether it raised, and its layouts' classes


class Counted(Protocol):
    """A step of an example."""

    @property
    def op(self) -> str: ...


class Tally:
    def __init__(self) -> None:
        self._compared: dict[Compared, int] = defaultdict(int)
        self._passed: Counter[tuple[str, Passed]] = Counter()
        self.examples = 0  # with a step that was compared
        self.tensors = 0  # looked at
        self.unread: Counter[str] = Counter()  # of those, by the aspect that could not be read
        self.reasons: Counter[tuple[str, str]] = Counter()  # who declined something, and why
        self.gaps: set[Gap] = set()  # what else was left out
        self.facts: set[Hashable] = set()  # for the checker to sum up at the end

    def compared(self, steps: Iterable[Compared]) -> None:
        """Those of one example."""
        self.examples += 1
        for step in steps:
            self._compared[step] += 1

    def count(self, outcome: Passed, steps: Iterable[Counted | None]) -> None:
        """Steps that were passed over, or compared without their values."""
        self._passed.update([(step.op, outcome) for step in steps if step])

    def declined(self, error: BaseException, who: str = "") -> None:
        """Count the reason, without what varies from one call to the next."""
        while inner := getattr(error, "inner_exception", None):  # a compiler wraps its back end's
            error = inner
        line = _NUMBERS.sub("N", hide(str(error)).strip().partition("\n")[0])
        self.reasons[who, clip(f"{type(error).__name__}: {line}".removesuffix(": "), 200)] += 1

    def add(self, other: "Tally") -> None:
        for key, count in other._compared.items():
            self._compared[key] += count
        self._passed += other._passed
        self.examples += other.examples
        self.tensors += other.tensors
        self.unread += other.unread
        self.reasons += other.reasons
        self.gaps |= other.gaps
        self.facts |= other.facts

    @property
    def steps(self) -> int:
        """That were compared."""
        return sum(self._compared.values())

    def recorded_in(self, run: TargetRun) -> TargetRun:
        return replace(
            run,
            ops=run.ops | self.by_op(),
            compared_programs=self.examples,
            tensors=self.tensors,
            unread=dict(self.unread),
            unsupported={": ".join(filter(None, key)): n for key, n in self.reasons.most_common()},
            gaps=tuple(sorted({*run.gaps, *self.gaps})),
        )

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
