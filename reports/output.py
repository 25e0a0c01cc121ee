"""The report's folder. Only files that we wrote are ever replaced or removed."""

import json
import os
import re
import tempfile
from pathlib import Path

from reference_impl.errors import BadInput
from reference_impl.text import read_json
from reports import stored
from reports.files import holds, write_atomically
from reports.names import finding_files, name_findings
from reports.record import Report

__all__ = ["prepare", "write"]

_CASE = re.compile(r"cases/([a-z0-9_-]+)\.json")


def prepare(directory: str | Path) -> None:
    """Make the folder. Raises BadInput if it is unwritable or others' files are in the way."""
    _prepare(Path(directory))


def write(report: Report, directory: str | Path) -> None:
    """Write the report and every rendering of it, in place of any earlier one."""
    directory = Path(directory)
    # In this order, every case and script of ours is listed in report.json at every moment.
    for path in _prepare(directory):
        path.unlink(missing_ok=True)
    names = name_findings(report, directory)
    data = stored.to_json(report, names)
    write_atomically(directory / stored.FILE_NAME, json.dumps(data, indent=1) + "\n")
    for run, run_names in zip(report.targets, names):
        for finding, name in zip(run.findings, run_names):
            for relative, text in finding_files(finding, name).items():
                write_atomically(directory / relative, text)


def _prepare(directory: Path) -> list[Path]:
    """Returns the cases and scripts of the earlier report."""
    for folder in (directory, directory / "cases", directory / "repro"):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            why = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise BadInput(f"cannot write the report to {folder}: {why}") from None
        if folder is directory:
            earlier = _earlier_files(directory)
    return earlier


def _earlier_files(directory: Path) -> list[Path]:
    """A case or script that has been edited since is no longer ours."""
    record = directory / stored.FILE_NAME
    if not os.path.lexists(record):
        return []
    try:
        data = read_json(record, stored.MAX_BYTES)
        report = stored.from_json(data, str(record))
    except BadInput as error:
        raise BadInput(
            f"{record} is not a report that this stridecheck wrote, so it will not be replaced; "
            f"move it or choose another --out ({error})"
        ) from None
    return [
        directory / relative
        for run, stored_run in zip(report.targets, data["targets"])
        for finding, entry in zip(run.findings, stored_run.get("findings", ()))
        if (case := _CASE.fullmatch(str(entry.get("case"))))
        for relative, text in finding_files(finding, case[1]).items()
        if holds(directory / relative, text)
    ]
