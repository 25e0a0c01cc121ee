"""Baselines: the findings that a team already knows of, each with the case that shows it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from stridecheck.conformance.harness.findings import Example
from stridecheck.conformance.harness.triage.rewriting import rewrite
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.causes.identity import looks_stray
from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.conformance.programs.oracles.leeway import Near
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.text import check_format, read_json, unknown
from stridecheck.reports.codec import decode, encode
from stridecheck.reports.record import KINDS, Report
from stridecheck.reports.wording import clip
from stridecheck.strategies.calls.trial import Trial

FORMAT = 2  # a file with no call and no unmodelled op in it is still written in format 1
BUILTIN = "builtin"
ADDABLE = ("new", "eager too")  # the statuses of findings that an update adds
_BUILTIN_FOLDER = Path(__file__).parents[2] / "baselines"


@dataclass(frozen=True)
class Entry:
    id: str
    kind: str
    symptom: str
    case: tuple[str, ...]  # lines of Python or of a trial, so that a diff can be read
    note: str = ""
    link: str = ""
    actual: str = ""  # what the target gave, unless that varies from run to run

    @classmethod
    def of(cls, finding: Finding, actual: str) -> "Entry":
        cause = finding.cause
        return cls(finding.id, cause.kind, cause.symptom, finding.lines, "", finding.link, actual)

    def describes(self, finding: Finding) -> bool:
        """Whether its case still fails as it did."""
        same = (finding.cause.kind, finding.cause.symptom) == (self.kind, self.symptom)
        return same and self.actual in ("", actual_of(finding))

    @property
    def is_of_a_call(self) -> bool:
        return Trial.is_written_in(self.case)

    def program(self, origin: str = "baseline") -> Example:
        origin = f"{origin}, case of {self.id}"
        if self.is_of_a_call:
            return Trial.parse(self.case, origin)
        return parse("\n".join(self.case), origin, beyond=EAGER)


def actual_of(finding: Finding) -> str:
    """An error's gist is its symptom, and the rest of its text may change."""
    _, aspect, expected, actual = finding.divergence[:4]
    if aspect in ("error", "process") or (isinstance(actual, str) and aspect != "dtype"):
        return ""
    if isinstance(actual, list):
        actual = list(map(_steady_part, expected, actual))
    return clip(str(actual), 200)


def _steady_part(wanted: Any, got: Any) -> Any:
    """What is not specified may be anything, and last digits depend on the processor."""
    if type(wanted) is Near:
        return None if wanted == got else type(got)(f"{got:.3g}")
    return None if wanted is None else got


def steady_actual(finding: Finding, again: Finding | None) -> str:
    """What the target gave, if two processes gave it and it does not look like a stray read."""
    repeats = again and actual_of(again) == actual_of(finding)
    return actual_of(finding) if repeats and not looks_stray(finding.divergence) else ""


@dataclass(frozen=True)
class Addition:
    """An entry for an update. Several of the suite's tests may each bring one for the same bug."""

    bug: str
    entry: Entry


@dataclass(frozen=True)
class Baseline:
    targets: dict[str, list[Entry]] = field(default_factory=dict)

    def entries_for(self, target: str) -> list[Entry]:
        return self.targets.get(target, [])

    def updated(self, report: Report, found: Mapping[str, Iterable[Addition]]) -> "Baseline":
        """With what was `found` on each target, and without the entries that no longer stand."""
        targets = dict(self.targets)
        for run in report.targets:
            gone = {status.id for status in run.baseline if status.state in ("fixed", "changed")}
            entries = _with_found(self.entries_for(run.name), gone, found.get(run.name, ()))
            targets[run.name] = sorted(entries, key=lambda e: (KINDS.index(e.kind), e.id))
        return Baseline(dict(sorted(targets.items())))

    def save(self, path: str | Path) -> None:
        entries = (entry for entries in self.targets.values() for entry in entries)
        as_first = all(not e.is_of_a_call and e.program().is_modelled for e in entries)
        rewrite(Path(path), {"format": 1 if as_first else FORMAT, **encode(self)})


def _with_found(old: list[Entry], gone: set[str], found: Iterable[Addition]) -> Iterable[Entry]:
    """A case keeps its note and its link. A cause may take several entries, which are numbered."""
    before = {entry.case: entry for entry in old}
    entries = {entry.case: entry for entry in old if entry.id not in gone}
    shortest: dict[str, Entry] = {}
    for new in sorted(found, key=lambda new: (len("".join(new.entry.case)), new.entry.case)):
        shortest.setdefault(new.bug, new.entry)
    for entry in shortest.values():
        if kept := entries.get(entry.case):
            entries[entry.case] = replace(kept, actual=kept.actual or entry.actual)
            continue
        taken = {other.id for other in entries.values()}
        ids = (entry.id + f"-{number}" * (number > 1) for number in count(1))
        earlier = before.get(entry.case, entry)
        free = next(each for each in ids if each not in taken)
        entries[entry.case] = replace(entry, id=free, note=earlier.note, link=earlier.link)
    return entries.values()


def left_out(report: Report) -> list[str]:
    """A line for each finding that an update could not add, and that will fail the next run."""
    return [
        f"Not added, as it is {finding.status!r}: {finding.id}"
        for run in report.targets
        for finding in run.findings
        if finding.fails and finding.status not in ADDABLE
    ]


def load_baseline(place: str) -> Baseline:
    if place != BUILTIN:
        return _read(Path(place), check_cases=True)
    files = [_read(path, check_cases=False) for path in sorted(_BUILTIN_FOLDER.glob("*.json"))]
    return Baseline({name: entries for file in files for name, entries in file.targets.items()})


def _read(path: Path, check_cases: bool) -> Baseline:
    data = read_json(path)
    check_format(data, "baseline", FORMAT, str(path))
    if not isinstance(data.get("targets"), dict):
        raise BadInput(f'{path}: not a baseline: it needs "targets", with entries for each name')
    baseline = decode(Baseline, data, str(path))
    for entry in (entry for entries in baseline.targets.values() for entry in entries):
        if entry.kind not in KINDS:
            raise BadInput(f"{path}: {entry.id}: {unknown('kind', entry.kind, KINDS)}")
        if check_cases:
            entry.program(str(path))
    return baseline
