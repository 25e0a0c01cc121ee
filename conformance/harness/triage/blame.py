"""Whose bug is it? Each layer below the subject is asked how it fares on the same example."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import takewhile
from typing import Generic

from stridecheck.conformance.harness.findings import Divergence, E, Failure, Finding
from stridecheck.conformance.harness.interface import Layer, Likeness, Spec
from stridecheck.conformance.harness.triage.baseline import BUILTIN, Entry, load_baseline
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.reports import record
from stridecheck.reports.record import Status

_NUMBER = re.compile(r"-\d{1,4}$")  # of a cause's further entries


class Blame(Generic[E]):
    def __init__(self, pool: Pool[E]) -> None:
        self._pool, self._layers = pool, pool.spec.layers(pool.profile)
        self._marking = [layer for layer in self._layers if layer.status is None]
        self.allowed = bool(pool.spec.settings.allow and self._marking)  # a mark then excuses
        self._marks: dict[str, str] = {}  # a finding is met many times

    def also_on(self, failure: Failure[E]) -> str:
        layer = self._whose(self._marking, failure)
        return layer.name if layer else ""

    def marked(self, finding: Finding[E]) -> Finding[E]:
        if not self._marking:
            return finding
        if (key := repr((finding.example, finding.divergence[:5]))) not in self._marks:
            self._marks[key] = self.also_on(finding.failure)
        return replace(finding, also_on=self._marks[key])

    def inherited(self, finding: Finding[E], as_found: Failure[E]) -> Finding[E] | None:
        """Reduction may slide from one bug to another, so the example as found is asked too."""
        layers = self._giving(finding, "inherited")
        layer = self._whose(layers, finding.failure, as_found)
        return layer and replace(finding, status="inherited", also_on=layer.name)

    def attributed(self, finding: Finding[E]) -> Finding[E]:
        """It still fails the run, but its status says that the subject may not be to blame."""
        layer = self._whose(self._giving(finding, "reference", "eager too"), finding.failure)
        return replace(finding, status=layer.status) if layer and layer.status else finding

    def linked(self, finding: Finding[E]) -> Finding[E]:
        """With the upstream report that a built-in baseline has for it, here or on its layer."""
        specs = [layer.spec for layer in self._marking if layer.name == finding.also_on]
        specs += [layer.spec for layer in self._layers if layer.status == finding.status]
        links = (self._link(spec, finding) for spec in (self._pool.spec, *specs))
        return replace(finding, link=finding.link or next(filter(None, links), ""))

    def _giving(self, finding: Finding[E], *statuses: Status) -> list[Layer[E]]:
        return [each for each in self._layers if each.status in statuses and each.concerns(finding)]

    def _whose(self, layers: Iterable[Layer[E]], *failures: Failure[E]) -> Layer[E] | None:
        """The first that fails alike. Of several failures, one may match in its place alone, since
        a stray read varies."""
        for layer in layers:
            answers = (self._likeness(layer, failure) for failure in failures)
            least = min(layer.least, Likeness.SAME_PLACE)
            near = list(takewhile(least.__le__, answers))
            if len(near) == len(failures) and max(near) >= layer.least:
                return layer
        return None

    def _likeness(self, layer: Layer[E], failure: Failure[E]) -> Likeness:
        best, ours = Likeness.PASSES, failure.divergence
        for attempt in range(layer.attempts):
            found = self._pool.examine(failure.example, spec=layer.spec, fresh=attempt > 0)[1]
            if found and self._pool.profile.checker.identical(found.divergence, ours):
                return Likeness.IDENTICAL
            if found and _place(found.divergence) == _place(ours):
                best = Likeness.SAME_PLACE
            elif found:
                same = found.divergence.kind == ours.kind
                best = max(best, Likeness.SAME_KIND if same else Likeness.FAILS)
        return best

    def _link(self, spec: Spec[E], finding: Finding[E]) -> str:
        """Where several bugs share a cause, the entries with the finding's ops must agree."""

        def ops(example: E) -> set[str]:
            return {step.op for step in self._pool.profile.checker.steps(example)}

        entries = _builtin_entries().get((spec.name.partition("(")[0], finding.id), [])
        if len({entry.link for entry in entries}) > 1:
            entries = [each for each in entries if ops(each.example(spec)) == ops(finding.example)]
        links = {entry.link for entry in entries}
        return links.pop() if len(links) == 1 else ""


def written_up(pool: Pool[E], finding: Finding[E]) -> record.Finding:
    """With all that can be said of whose bug one replayed case shows."""
    blame = Blame(pool)
    return pool.write_up([blame.linked(blame.marked(blame.attributed(finding)))])[0]


def links_about(subject: str, op: str) -> list[str]:
    """The upstream reports of the built-in entries that blame this op."""
    every = _builtin_entries().items()
    found = (es for (name, cause), es in every if name == subject and f"-{op}-" in cause)
    return sorted({entry.link for entries in found for entry in entries if entry.link})


def _place(divergence: Divergence) -> tuple[object, ...]:
    return divergence.kind, divergence.aspect, divergence.names, divergence.call, divergence.at


@cache
def _builtin_entries() -> dict[tuple[str, str], list[Entry]]:
    """By subject and cause."""
    entries: dict[tuple[str, str], list[Entry]] = {}
    for name, listed in load_baseline(BUILTIN).targets.items():
        for entry in listed:
            entries.setdefault((name, _NUMBER.sub("", entry.id)), []).append(entry)
    return entries
