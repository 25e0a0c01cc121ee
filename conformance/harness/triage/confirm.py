"""Run a finding again: alone, to see that it repeats, and on the layers below."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic

from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.findings import E, Finding
from stridecheck.conformance.harness.triage.blame import Blame
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.screening import Sighting

_BLOCKS_RECALLED = 5  # of earlier examples, to make a failure repeat
_KEPT_IN_VAIN = 32  # of those, if it still does not


class Confirmer(Generic[E]):
    def __init__(self, pool: Pool[E], blame: Blame[E]) -> None:
        self._pool = pool
        self._blame = blame
        self._alone: dict[str, Finding[E] | None] = {}  # many of the suite's tests meet one finding

    def confirm(self, finding: Finding[E], sighting: Sighting[E]) -> Finding[E]:
        """A failure that was seen stays one, whether or not it can be made to happen again."""
        return self._blame.marked(self._confirmed(finding, sighting))

    def _confirmed(self, finding: Finding[E], sighting: Sighting[E]) -> Finding[E]:
        key = repr(finding.example)
        if key not in self._alone:
            again = self._pool.examine(finding.example, fresh=True)[1]
            self._alone[key] = again and self._blame.attributed(again)
        again = self._alone[key]
        if again and again.cause.kind == finding.cause.kind:
            return replace(again, cause=finding.cause, minimal=finding.minimal)
        if finding.fails:
            return self._with_its_past(finding, sighting)
        return again if again and again.fails else replace(finding, status="flaky")

    def _with_its_past(self, finding: Finding[E], sighting: Sighting[E]) -> Finding[E]:
        """A fault that comes and goes misleads reduction, so the example as found is tried too."""
        past = self._recall(sighting.before)
        found = self._pool.describe(sighting.failure)
        found = replace(found, cause=finding.cause, also_on=finding.also_on)
        if found.example != finding.example and (again := self._repeat(found, ())):
            return self._blame.attributed(again)
        for candidate in (finding, found) if past else ():
            if again := self._repeat(candidate, past):
                return self._after_fewer(again)
        return replace(found, status="not repeated", ran_before=past[-_KEPT_IN_VAIN:])

    def _after_fewer(self, finding: Finding[E]) -> Finding[E]:
        op, steps = finding.cause.op, self._pool.profile.checker.steps
        alike = [p for p in finding.ran_before if any(step.op == op for step in steps(p))]
        finding = self._repeat(finding, alike) or finding
        while len(past := finding.ran_before) > 1:
            halves = past[len(past) // 2 :], past[: len(past) // 2]
            shorter = next(filter(None, (self._repeat(finding, half) for half in halves)), None)
            if not shorter:
                break
            finding = shorter
        return replace(finding, status="not repeated", repeats_after=len(finding.ran_before))

    def _repeat(self, finding: Finding[E], after: Sequence[E]) -> Finding[E] | None:
        again = self._pool.examine(finding.example, after, fresh=True)[1]
        if again and again.cause.kind == finding.cause.kind:
            return replace(again, cause=finding.cause, ran_before=tuple(after))
        return None

    def _recall(self, blocks: Sequence[Block[E]]) -> tuple[E, ...]:
        checker = self._pool.profile.checker
        past: list[E] = []
        for source, indexes, _ in reversed(blocks):
            if room := checker.block * _BLOCKS_RECALLED - len(past):
                past[:0] = map(checker.example, source.cases(indexes[-room:], checker))
        return tuple(past)
