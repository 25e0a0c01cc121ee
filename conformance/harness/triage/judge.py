"""Put each failure under a finding: one already met, one that the baseline knows, or a new one."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf
from typing import Generic

from stridecheck.conformance.harness.findings import E, Failure, Finding
from stridecheck.conformance.harness.interface import Hang
from stridecheck.conformance.harness.reduction import Goal
from stridecheck.conformance.harness.triage.baseline import (
    ADDABLE,
    Addition,
    Entry,
    actual_of,
    steady_actual,
)
from stridecheck.conformance.harness.triage.blame import Blame
from stridecheck.conformance.harness.triage.known import Known
from stridecheck.conformance.harness.triage.ledger import Ledger, Line
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.screening import Sighting
from stridecheck.reports.record import Cause


class Judge(Generic[E]):
    def __init__(self, pool: Pool[E], known: Known[E], blame: Blame[E]) -> None:
        self.ledger = Ledger[E]()
        self._pool, self._known, self._blame = pool, known, blame
        self._updating = known.updating  # each new bug is then kept apart, whatever its cause
        self._completed: list[Addition] = []  # entries that did not say what the subject gave

    def hangs(self) -> tuple[Hang, ...]:
        """Those to keep clear of. One timeout that does not repeat is no reason to check less."""
        lines = [line for line in self.ledger.lines() if line.finding.cause.kind == "hang"]
        if sum(line.count for line in lines) == 1:
            lines = [
                n for n in lines if n.outcome and n.outcome.status not in ("not repeated", "flaky")
            ]
        findings = [line.finding for line in lines] + list(self._known.standing.values())
        hang = self._pool.profile.checker.hang
        return tuple({hang(f): None for f in findings if f.cause.kind == "hang"})

    def replay(self, entry: Entry) -> None:
        """Put what an entry's case shows among the findings."""
        if finding := self._known.replay(entry).finding:
            self._record(finding, Sighting(finding.failure))
            if self._updating and finding.status == "known" and actual_of(finding) != entry.actual:
                _, again = self._pool.examine(finding.example, fresh=True)
                actual = steady_actual(finding, again)
                self._completed.append(Addition(entry.id, replace(entry, actual=actual)))

    def additions(self) -> list[Addition]:
        """For a baseline that is being updated. What does not repeat alone cannot be in one."""
        return self._completed + [
            Addition(
                repr(line.identity),
                Entry.of(self._blame.linked(again), steady_actual(line.finding, again)),
            )
            for line in self.ledger.lines()
            if line.identity and (again := line.outcome) and again.status in ADDABLE
        ]

    def recognise(self, sighting: Sighting[E], met: Iterable[Line[E]]) -> Line[E] | None:
        """Count a failure under a cause that fits it as it stands. That excuses nothing."""
        own = self._pool.describe(sighting.failure).cause
        lines = self._groups(own.kind, met, self._blame.also_on(sighting.failure))
        line = next((lines[cause] for cause in lines if cause.covers(own)), None)
        if line:
            self.ledger.count(line)
        return line

    def judge(self, sighting: Sighting[E], met: Iterable[Line[E]], until: float) -> Line[E]:
        """Reduce a failure and count it. After `until`, one that cannot be known stays as it is."""
        kind, known = sighting.failure.divergence.kind, self._known
        held = kind in self._pool.profile.held_to
        also_on = self._blame.also_on(sighting.failure)
        exact = self._updating or any(entry.kind == kind for entry in known.entries)
        # One that is not inherited as it stands must not slide into one that is.
        strict = held and (not also_on if self._blame.allowed else exact)
        lines = self._groups(kind, met, also_on)
        goal = Goal(list(lines), until=until)
        if strict:
            found = [line.identity for line in self.ledger.lines() if line.identity]
            identities = frozenset(i for i in [*known.standing, *found] if i.kind == kind)
            goal = goal._replace(
                strict=True, known=identities, likely=known.likely(kind), until=inf
            )
        reduced = self._reduce(sighting.failure, goal)
        if isinstance(reduced, Cause):
            self.ledger.count(lines[reduced])
            return lines[reduced]
        if inherited := self._blame.inherited(reduced, sighting.failure):
            return self.ledger.record(inherited, sighting)
        excuse = self._excuse(reduced, goal) if strict or (held and exact) else None
        return self._record(excuse or reduced, sighting)

    def _reduce(self, failure: Failure[E], goal: Goal) -> Finding[E] | Cause:
        """It goes on past a form whose entries turn out not to be this bug."""
        reduced = self._pool.reduce(failure, goal)
        if isinstance(reduced, Finding) and goal.likely:
            identity = self._known.identity(reduced)
            if identity.form in goal.likely and not self._known.excuse(identity):
                further = goal._replace(likely=goal.likely - {identity.form})
                return self._reduce(reduced.failure, further)
        return reduced

    def _groups(self, kind: str, met: Iterable[Line[E]], also_on: str) -> dict[Cause, Line[E]]:
        """The findings that a failure may join merely by having what they need."""
        held = kind in self._pool.profile.held_to
        allowed = held and bool(also_on) and self._blame.allowed
        if held and self._updating and not allowed:
            return {}
        standing = (
            [] if held else [line for line in self.ledger.lines() if line.finding.status == "known"]
        )
        return {
            line.finding.cause: line
            for line in (*standing, *met)
            if (line.finding.cause.kind, line.finding.also_on) == (kind, also_on)
            and (line.finding.fails or allowed or not held)
        }

    def _excuse(self, reduced: Finding[E], goal: Goal) -> Finding[E] | None:
        excuse = self._known.excuse(self._known.identity(reduced))
        if excuse or not self._pool.profile.checker.narrowed or not self._known.entries:
            return excuse
        further = self._reduce(reduced.failure, goal._replace(wide=True, met=()))
        assert isinstance(further, Finding)
        return self._known.excuse(self._known.identity(further))

    def _record(self, finding: Finding[E], sighting: Sighting[E]) -> Line[E]:
        finding = self._blame.marked(finding)
        if finding.fails and finding.also_on and self._blame.allowed:
            finding = replace(finding, status="inherited")
        apart = self._updating and finding.fails
        return self.ledger.record(
            finding, sighting, self._known.identity(finding) if apart else None
        )
