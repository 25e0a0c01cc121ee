"""A safe, unique name for each finding. It names the finding's two files and its link."""

import json
import os
import re
import shlex
from itertools import count
from pathlib import Path
from typing import NamedTuple

from stridecheck.reports.files import holds, write_atomically
from stridecheck.reports.record import Finding, Report, TargetRun

Names = list[list[str]]  # by target, then by finding, in the report's order


def case_path(name: str) -> str:
    return f"cases/{name}.json"


def repro_path(name: str) -> str:
    return f"repro/{name}.py"


def replay_command(run: TargetRun, finding: Finding, folder: Path, name: str) -> str:
    """It works in the folder where the run was started, from which `folder` is the report's."""
    own = ["stridecheck", "replay", str(folder / case_path(name)), "--target", run.name]
    return " ".join([finding.replay or shlex.join(own), *map(shlex.quote, run.replay_options)])


def finding_files(finding: Finding, name: str) -> dict[str, str]:
    """The text of each of a finding's files, by its path within the report's folder."""
    return {case_path(name): json.dumps(finding.program) + "\n", repro_path(name): finding.script}


def no_script(why: str) -> str:
    """What stands in for a script that could not be written."""
    return f"import sys\n\nprint({why!a}, file=sys.stderr)\nsys.exit(2)\n"


def name_findings(report: Report, directory: Path | None = None) -> Names:
    """Given the report's folder, also keep clear of other people's files in it."""
    taken: set[str] = set()
    return [[_claim(r.name, f, directory, taken) for f in r.findings] for r in report.targets]


def save_alone(directory: Path, target: str, finding: Finding) -> str:
    """Write the files of a finding that is in no report. Returns its name."""
    name = _claim(target, finding, directory, set())
    for path, text in finding_files(finding, name).items():
        write_atomically(directory / path, text)
    return name


def _claim(target: str, finding: Finding, directory: Path | None, taken: set[str]) -> str:
    stem = f"{_slug(target)[-48:].lstrip('-') or 'target'}--{_slug(finding.id)[:80]}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    free = (
        n for n in names if n not in taken and not (directory and _occupied(directory, finding, n))
    )
    taken.add(name := next(free))
    return name


class Entry(NamedTuple):
    column: int  # the run's place in the report
    run: TargetRun
    finding: Finding
    name: str


def worst_first(report: Report, names: Names) -> list[Entry]:
    """Every target's findings in one list. The demos' come last, since they are no news."""
    entries = [
        Entry(column, run, finding, name)
        for column, (run, run_names) in enumerate(zip(report.targets, names))
        for finding, name in zip(run.findings, run_names)
    ]
    return sorted(entries, key=lambda entry: (entry.run.demo, entry.finding.rank))


def _slug(text: str) -> str:
    """Lower case only, since some file systems ignore case."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")


def _occupied(directory: Path, finding: Finding, name: str) -> bool:
    return any(
        os.path.lexists(directory / path) and not holds(directory / path, text)
        for path, text in finding_files(finding, name).items()
    )
