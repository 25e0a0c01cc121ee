"""Baselines: the findings that a team already knows of, each with the case that shows it."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from reference_impl.errors import BadInput
from reference_impl.program import Program
from reference_impl.program.parser import parse
from reference_impl.text import check_format, read_json, unknown
from reports.codec import decode, encode
from reports.files import write_atomically
from reports.record import KINDS, Finding, Report

FORMAT = 1
BUILTIN = "builtin"
_BUILTIN_FOLDER = Path(__file__).parents[1] / "baselines"


@dataclass(frozen=True)
class Entry:
    id: str
    kind: str
    symptom: str
    case: tuple[str, ...]  # lines of Python, so that a diff can be read
    note: str = ""
    link: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Entry":
        lines = tuple(filter(None, finding.source.splitlines()))
        return cls(finding.id, finding.cause.kind, finding.cause.symptom, lines)

    def program(self, origin: str = "baseline") -> Program:
        return parse("\n".join(self.case), f"{origin}, case of {self.id}")


@dataclass(frozen=True)
class Baseline:
    targets: dict[str, list[Entry]] = field(default_factory=dict)

    def entries_for(self, target: str) -> list[Entry]:
        return self.targets.get(target, [])

    def updated(self, report: Report) -> "Baseline":
        """With the report's new findings, and without the entries that it shows to be fixed."""
        targets = dict(self.targets)
        for run in report.targets:
            fixed = {status.id for status in run.baseline if status.state == "fixed"}
            entries = {f.id: Entry.of(f) for f in run.findings if f.status == "new"}
            entries |= {e.id: e for e in self.entries_for(run.name) if e.id not in fixed}
            order = sorted(entries.values(), key=lambda entry: (KINDS.index(entry.kind), entry.id))
            targets[run.name] = order
        return Baseline(dict(sorted(targets.items())))

    def save(self, path: str | Path) -> None:
        write_atomically(path, json.dumps({"format": FORMAT, **encode(self)}, indent=2) + "\n")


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
