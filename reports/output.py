"""The report's folder. Only files that we wrote are ever replaced or removed."""

import json
import os
import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import read_json
from stridecheck.reports import junit, markdown, page, stored
from stridecheck.reports.files import NO_ROOM, holds, write_atomically
from stridecheck.reports.finding_files import Names, finding_files, name_findings
from stridecheck.reports.record import Report
from stridecheck.reports.verdict import exit_status
from stridecheck.reports.wording import SIGNATURE

__all__ = ["prepare", "withdraw_pass", "write"]

_RENDERERS = {"junit.xml": junit.render, "report.md": markdown.render, "report.html": page.render}
_ADVICE = "move it, or choose another folder for the report"
_CASE = re.compile(r"cases/([a-z0-9_-]+)\.json")


def prepare(directory: str | Path) -> None:
    """Make the folder. Raises BadInput if it is unwritable or others' files are in the way."""
    _prepare(Path(directory))


def withdraw_pass(directory: str | Path) -> None:
    """A run has begun. However it ends, an earlier pass must not be taken for its result."""
    directory = Path(directory)
    record = directory / stored.FILE_NAME
    with suppress(BadInput, OSError):  # `prepare` will say what is wrong with the folder
        if exit_status(earlier := stored.load(record)):
            return
        earlier = replace(earlier, partial=True, superseded=True)
        for path in filter(_signed, (directory / name for name in _RENDERERS)):
            path.unlink()
        try:
            _write_record(earlier, directory)
        except BadInput:  # there is no room even for that
            record.unlink()
            return
        write(earlier, directory)


def write(report: Report, directory: str | Path) -> None:
    """Write the report and every rendering of it, in place of any earlier one."""
    directory = Path(directory)
    # In this order, every case and script of ours is listed in report.json at every moment.
    for path in [*_prepare(directory), *(directory / name for name in _RENDERERS)]:
        path.unlink(missing_ok=True)
    names = _write_record(report, directory)
    for run, run_names in zip(report.targets, names):
        for finding, name in zip(run.findings, run_names):
            for relative, text in finding_files(finding, name).items():
                write_atomically(directory / relative, text)
    for file_name, render in _RENDERERS.items():
        write_atomically(directory / file_name, render(report, names, directory))


def _write_record(report: Report, directory: Path) -> Names:
    names = name_findings(report, directory)
    data = stored.to_json(report, names)
    write_atomically(directory / stored.FILE_NAME, json.dumps(data, indent=1) + "\n")
    return names


def _prepare(directory: Path) -> list[Path]:
    """Returns the cases and scripts of the earlier report."""
    _make_writable(directory)
    earlier = _earlier_files(directory)
    for path in (directory / file_name for file_name in _RENDERERS):
        if os.path.lexists(path) and not _signed(path):
            raise BadInput(f"{path} was not written by stridecheck; {_ADVICE}")
    _make_writable(directory / "cases")
    _make_writable(directory / "repro")
    return earlier


def _make_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno in NO_ROOM:  # the search is still worth it, as its findings are printed
            return
        why = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise BadInput(f"cannot write the report to {folder}: {why}") from None


def _signed(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return SIGNATURE.encode() in file.read(128)
    except OSError:
        return False


def _earlier_files(directory: Path) -> list[Path]:
    """A case or script that has been edited since is no longer ours."""
    record = directory / stored.FILE_NAME
    if not os.path.lexists(record):
        return []
    try:
        data = read_json(record, stored.MAX_BYTES)
        report = stored.from_json(data, str(record))
    except BadInput as error:
        raise BadInput(f"{error}. It will not be replaced; {_ADVICE}") from None
    return [
        directory / relative
        for run, stored_run in zip(report.targets, data["targets"])
        for finding, entry in zip(run.findings, stored_run.get("findings", ()))
        if (case := _CASE.fullmatch(str(entry.get("case"))))
        for relative, text in finding_files(finding, case[1]).items()
        if holds(directory / relative, text)
    ]
