"""Replay a baseline's entries. Only one that still fails as it did excuses anything."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from conformance.causes.finding import Finding
from conformance.compare.tally import Tally
from conformance.triage.baseline import Entry
from conformance.workers.pool import Pool
from reports.record import BaselineEntryStatus


class Replayed(NamedTuple):
    status: BaselineEntryStatus
    finding: Finding | None  # if it still stands
    tally: Tally


class Known:
    def __init__(self, pool: Pool, entries: Iterable[Entry]) -> None:
        self._pool = pool
        self._entries = entries

    @cached_property
    def replayed(self) -> dict[str, Replayed]:
        return {entry.id: self._replay(entry) for entry in self._entries}

    def _replay(self, entry: Entry) -> Replayed:
        tally, finding = self._pool.examine(entry.program())
        if finding and (finding.cause.kind, finding.cause.symptom) == (entry.kind, entry.symptom):
            known = replace(finding, status="known", note=entry.note, link=entry.link)
            return Replayed(BaselineEntryStatus(entry.id, "stands", entry.note), known, tally)
        skipped = any(
            t.unsupported or t.not_checked or t.unspecified for t in tally.by_op().values()
        )
        status = BaselineEntryStatus(entry.id, "not checked" if skipped else "fixed", entry.note)
        return Replayed(status, None, tally)
