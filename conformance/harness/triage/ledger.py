"""The findings of one search, as they are met, counted and confirmed. Threads share it."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Generic

from stridecheck.conformance.harness.findings import E, Finding, Identity
from stridecheck.conformance.harness.workers.screening import Sighting
from stridecheck.reports.merge import fold


@dataclass
class Line(Generic[E]):
    """Failures that count as one finding, and the smallest of them."""

    finding: Finding[E]
    sighting: Sighting[E]  # the first, whose process had done the least
    identity: Identity | None
    count: int = 0
    ops: set[str] = field(default_factory=set)  # at which its failures showed, before reduction
    taken_up: bool = False  # to be confirmed
    outcome: Finding[E] | None = None  # of confirming it


class Ledger(Generic[E]):
    def __init__(self) -> None:
        self._lines: dict[Hashable, Line[E]] = {}
        self._lock = threading.RLock()

    def record(
        self, finding: Finding[E], sighting: Sighting[E], identity: Identity | None = None
    ) -> Line[E]:
        """With an `identity`, it gets a line of its own, since a baseline will need each one."""
        with self._lock:
            key = finding.key, identity
            line = self._lines.setdefault(key, Line(finding, sighting, identity))
            line.count += 1
            if line.count > 1 and not line.taken_up and finding.size < line.finding.size:
                line.finding = finding
            return line

    def count(self, line: Line[E]) -> None:
        with self._lock:
            line.count += 1

    def involve(self, line: Line[E], op: str) -> None:
        with self._lock:
            line.ops = line.ops | {op}

    def lines(self) -> list[Line[E]]:
        with self._lock:
            return list(self._lines.values())

    def take_up(self, wanted: Callable[[Finding[E]], bool] = lambda _: True) -> Line[E] | None:
        """The next to confirm. One that is folded into another need not be, while that holds."""
        with self._lock:
            waiting = [line for line in self.lines() if not line.taken_up and wanted(line.finding)]
            waiting = [line for line in waiting if not line.finding.is_excused]
            for shown in self.findings() if waiting else ():  # worst first
                for line in waiting:
                    if line.identity or line.finding.key == shown.key:
                        line.taken_up = True
                        return line
            return None

    def findings(self) -> list[Finding[E]]:
        return fold(
            replace(line.outcome or line.finding, count=line.count, ops=tuple(line.ops))
            for line in self.lines()
        )

    def conclusions(self) -> list[Finding[E]]:
        """The findings once no more will be confirmed. A busy machine can cause one timeout."""
        findings = self.findings()
        confirmed = {line.outcome.key for line in self.lines() if line.outcome}
        findings = [
            f if f.status != "new" or f.key in confirmed else replace(f, status="unconfirmed")
            for f in findings
        ]
        timeouts = [f for f in findings if f.cause.kind == "hang" and f.status == "not repeated"]
        if sum(f.count for f in timeouts) == 1 and not timeouts[0].repeats_after:
            findings.remove(timeouts[0])
            findings.append(replace(timeouts[0], status="flaky", ran_before=()))
        return sorted(findings, key=lambda finding: finding.rank)
