"""Baselines: the findings that a team already knows of, each with the case that shows it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from stridecheck.conformance.harness.findings import E, Finding
from stridecheck.conformance.harness.interface import Spec
from stridecheck.conformance.harness.symptoms import looks_stray
from stridecheck.conformance.harness.triage.rewriting import rewrite
from stridecheck.conformance.rounding.lists import Near
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import check_format, read_json, unknown
from stridecheck.reports.codec import decode, encode
from stridecheck.reports.record import KINDS, Report
from stridecheck.reports.wording import clip

FORMAT = 2  # it only adds to format 1
BUILTIN = "builtin"
ADDABLE = ("new", "eager too")  # the statuses of findings that an update adds
_BUILTIN_FOLDER = Path(__file__).parents[2] / "baselines"


@dataclass(frozen=True)
class Entry:
    id: str
    kind: str
    symptom: str
    case: tuple[str, ...]  # lines of text, so that a diff can be read
    note: str = ""
    link: str = ""
    actual: str = ""  # what the target gave, unless that varies from run to run

    @classmethod
    def of(cls, finding: Finding[E], actual: str) -> "Entry":
        cause, lines = finding.cause, tuple(filter(None, finding.described.source.splitlines()))
        return cls(finding.id, cause.kind, cause.symptom, lines, "", finding.link, actual)

    def describes(self, finding: Finding[E]) -> bool:
        """Whether its case still fails as it did."""
        same = (finding.cause.kind, finding.cause.symptom) == (self.kind, self.symptom)
        return same and self.actual in ("", actual_of(finding))

    def example(self, spec: Spec[E], origin: str = "baseline") -> E:
        return spec.parse(self.case, f"{origin}, case of {self.id}")


def actual_of(finding: Finding[E]) -> str:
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


def steady_actual(finding: Finding[E], again: Finding[E] | None) -> str:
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
    place: str = ""
    updating: bool = False  # from this run

    def entries_for(self, spec: Spec[E]) -> list[Entry]:
        """A user's own are read at once, so that a mistake in one costs no search."""
        entries = [entry for entry in self.targets.get(spec.name, []) if spec.owns(entry.case)]
        for entry in entries if self.place != BUILTIN else ():
            entry.example(spec, self.place)
        return entries

    def update(self, report: Report, found: Mapping[str, Iterable[Addition]]) -> list[str]:
        """Add what was `found` to the file, and drop what no longer stands. Says what it did."""
        targets = dict(self.targets)
        for run in report.targets:
            gone = {status.id for status in run.baseline if status.state in ("fixed", "changed")}
            entries = _with_found(targets.get(run.name, []), gone, found.get(run.name, ()))
            targets[run.name] = sorted(entries, key=lambda e: (KINDS.index(e.kind), e.id))
        data = {"format": FORMAT, "targets": encode(dict(sorted(targets.items())))}
        rewrite(Path(self.place), data)
        left = (f for run in report.targets for f in run.findings if f.status not in ADDABLE)
        return [
            f"Baseline: {self.place}",
            *(f"Not added, as it is {f.status!r}: {f.id}" for f in left if f.fails),
        ]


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


def load_baseline(place: str | None, updating: bool = False) -> Baseline:
    """One that is to be updated need not be there yet."""
    if updating and place in (None, BUILTIN):
        raise BadInput("--update-baseline needs --baseline FILE")
    if place is None:
        return Baseline()
    paths = sorted(_BUILTIN_FOLDER.glob("*.json")) if place == BUILTIN else [Path(place)]
    if updating and not paths[0].resolve().parent.is_dir():
        raise BadInput(f"cannot write {place}: its folder does not exist")
    files = [_read(path) for path in paths if not updating or path.exists()]
    return Baseline({name: file[name] for file in files for name in file}, place, updating)


def _read(path: Path) -> dict[str, list[Entry]]:
    data = read_json(path)
    check_format(data, "baseline", FORMAT, str(path))
    if not isinstance(data.get("targets"), dict):
        raise BadInput(f'{path}: not a baseline: it needs "targets", with entries for each name')
    targets = decode(Baseline, {"targets": data["targets"]}, str(path)).targets
    for entry in (entry for entries in targets.values() for entry in entries):
        if entry.kind not in KINDS:
            raise BadInput(f"{path}: {entry.id}: {unknown('kind', entry.kind, KINDS)}")
    return targets
