"""Excuse a failure only if it reduces to a baseline's entry whose case still fails as it did."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Generic, NamedTuple

from stridecheck.conformance.harness.findings import E, Finding, Identity
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.triage.baseline import Baseline, Entry
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.reports.record import BaselineEntryStatus


class Replayed(NamedTuple, Generic[E]):
    status: BaselineEntryStatus
    finding: Finding[E] | None  # known if the entry stands; otherwise what its case now shows
    tally: Tally


class Known(Generic[E]):
    def __init__(self, pool: Pool[E], baseline: Baseline) -> None:
        self.entries, self.updating = baseline.entries_for(pool.spec), baseline.updating
        self.replayed: dict[Entry, Replayed[E]] = {}
        self.standing: dict[Identity, Finding[E]] = {}  # of the entries that have been replayed
        self._pool, self._checker = pool, pool.profile.checker

    def identity(self, finding: Finding[E]) -> Identity:
        return self._checker.identity(self._checker.prepare(finding.example), finding.divergence)

    def excuse(self, identity: Identity) -> Finding[E] | None:
        """The known finding that is this very bug. Entries that may be are replayed if need be."""
        if identity not in self.standing and len(self.replayed) < len(self.entries):
            for entry in self._by_form.get(identity.form, ()):
                self.replay(entry)
        return self.standing.get(identity)

    def likely(self, kind: str) -> frozenset[Hashable]:
        """The forms of the entries of this kind that have not been replayed."""
        if len(self.replayed) == len(self.entries):
            return frozenset()
        return frozenset(
            form
            for form, entries in self._by_form.items()
            if any(entry.kind == kind and entry not in self.replayed for entry in entries)
        )

    def status(self, entry: Entry) -> BaselineEntryStatus:
        replayed = self.replayed.get(entry)
        return (
            replayed.status
            if replayed
            else BaselineEntryStatus(entry.id, "not checked", entry.note)
        )

    def replay(self, entry: Entry) -> Replayed[E]:
        if entry not in self.replayed:
            self.replayed[entry] = self._replay(entry)
        return self.replayed[entry]

    def replay_all(self) -> None:
        for entry in self.entries:
            self.replay(entry)

    @cached_property
    def _by_form(self) -> dict[Hashable, list[Entry]]:
        by_form: dict[Hashable, list[Entry]] = {}
        for entry in self.entries:
            form = self._checker.form(self._checker.prepare(entry.example(self._pool.spec)))
            by_form.setdefault(form, []).append(entry)
        return by_form

    def _replay(self, entry: Entry) -> Replayed[E]:
        tally, finding = self._pool.examine(entry.example(self._pool.spec))
        if finding and entry.actual and not entry.describes(finding):
            # A stray read depends on what the process has done, and the entry is of a fresh one.
            again = self._pool.examine(entry.example(self._pool.spec), fresh=True)[1]
            finding = again if again and entry.describes(again) else finding
        status = BaselineEntryStatus(entry.id, "fixed", entry.note)
        if finding and entry.describes(finding):
            known = replace(finding, status="known", note=entry.note, link=entry.link)
            self.standing.setdefault(self.identity(known), known)
            return Replayed(replace(status, state="stands"), known, tally)
        if finding and finding.fails:
            return Replayed(replace(status, state="changed"), finding, tally)
        if any(
            op.unsupported or op.not_checked or op.unspecified or op.unread
            for op in tally.by_op().values()
        ):
            return Replayed(replace(status, state="not checked"), None, tally)
        return Replayed(status, finding, tally)
