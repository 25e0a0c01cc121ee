"""Run a finding again: alone, to see that it repeats, and on eager, to see whose fault it is."""

from collections.abc import Sequence
from dataclasses import replace

from stridecheck.conformance.harness.findings import Example
from stridecheck.conformance.harness.triage.below import Below
from stridecheck.conformance.harness.triage.upstream import linked
from stridecheck.conformance.harness.workers.main_loop import Spec
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.screening import Sighting
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.search.sources import Stretch
from stridecheck.strategies.calls.choice import TORCH, target_in

EAGER = Spec("eager")  # without the user's imports, which may have patched torch
_BLOCKS_RECALLED = 5  # of earlier programs, to make a failure repeat
_KEPT_IN_VAIN = 32  # of those, if it still does not


class Confirmer:
    def __init__(self, pool: Pool, below: Below) -> None:
        self._pool = pool
        self._below = below
        self._alone: dict[str, Finding | None] = {}  # many of the suite's tests meet one finding

    def confirm(self, finding: Finding, sighting: Sighting) -> Finding:
        """A failure that was seen stays one, whether or not it can be made to happen again."""
        return self._below.marked(self._confirmed(finding, sighting))

    def _confirmed(self, finding: Finding, sighting: Sighting) -> Finding:
        key = repr(finding.program)
        if key not in self._alone:
            again = self._pool.examine(finding.program, fresh=True)[1]
            self._alone[key] = again and _blame(self._pool, again)
        again = self._alone[key]
        if again and again.cause.kind == finding.cause.kind:
            return replace(again, cause=finding.cause, minimal=finding.minimal)
        if finding.fails:
            return self._with_its_past(finding, sighting)
        return again if again and again.fails else replace(finding, status="flaky")

    def _with_its_past(self, finding: Finding, sighting: Sighting) -> Finding:
        """A fault that comes and goes misleads reduction, so the program as found is tried too."""
        past = self._recall(sighting.before)
        found = replace(
            finding,
            program=sighting.failure.program,
            divergence=sighting.failure.divergence,
            minimal=False,
        )
        if found.program != finding.program and (again := self._repeat(found, ())):
            return _blame(self._pool, again)
        for candidate in (finding, found) if past else ():
            if again := self._repeat(candidate, past):
                return self._after_fewer(again)
        return replace(found, status="not repeated", ran_before=past[-_KEPT_IN_VAIN:])

    def _after_fewer(self, finding: Finding) -> Finding:
        op = finding.cause.op
        alike = [p for p in finding.ran_before if any(step.op == op for step in p.body)]
        finding = self._repeat(finding, alike) or finding
        while len(past := finding.ran_before) > 1:
            halves = past[len(past) // 2 :], past[: len(past) // 2]
            shorter = next(filter(None, (self._repeat(finding, half) for half in halves)), None)
            if not shorter:
                break
            finding = shorter
        return replace(finding, status="not repeated", repeats_after=len(finding.ran_before))

    def _repeat(self, finding: Finding, after: Sequence[Example]) -> Finding | None:
        again = self._pool.examine(finding.program, after, fresh=True)[1]
        if again and again.cause.kind == finding.cause.kind:
            return replace(again, cause=finding.cause, ran_before=tuple(after))
        return None

    def _recall(self, stretches: Sequence[Stretch]) -> tuple[Example, ...]:
        mode = self._pool.profile.mode
        past: list[Example] = []
        for source, indexes in reversed(stretches):
            if room := mode.block * _BLOCKS_RECALLED - len(past):
                past[:0] = [case.program for case in source.cases(indexes[-room:], mode)]
        return tuple(past)


def attributed(pool: Pool, finding: Finding) -> Finding:
    """All that can be said of whose bug one replayed case shows."""
    return linked(pool.name, Below(pool).marked(_blame(pool, finding)))


def _blame(pool: Pool, finding: Finding) -> Finding:
    """If eager disagrees with what was expected too, the reference is at fault. Where there is no
    rule, eager is: it differs from its own result on packed copies."""
    if pool.profile.of_calls:
        return _on_eager(pool, finding)
    if pool.name != "eager" and pool.examine(finding.program, spec=EAGER)[1]:
        exact = pool.profile.mode.trace(finding.program).trace.exact
        return replace(finding, status="reference" if exact else "eager too")
    return finding


def _on_eager(pool: Pool, finding: Finding) -> Finding:
    """One of PyTorch's samples may fail there as it does on the target."""
    if target_in(pool.name) in (None, "eager") or not finding.fails:
        return finding
    theirs = pool.examine(finding.program, spec=Spec(TORCH, calls=True))[1]
    shared = theirs and theirs.cause.kind == finding.cause.kind
    return replace(finding, status="eager too") if shared else finding
