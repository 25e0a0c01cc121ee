"""`report.json`: the whole record, plus the derived keys that scripts read."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import check_format, read_json
from stridecheck.reports.codec import decode, encode
from stridecheck.reports.finding_files import Names, case_path, name_findings, repro_path
from stridecheck.reports.gaps import Reason
from stridecheck.reports.record import KINDS, Report, TargetRun
from stridecheck.reports.verdict import overall, verdict_of
from stridecheck.reports.wording import left_out, notes, unchecked

FORMAT = 2
FILE_NAME = "report.json"
MAX_BYTES = 2**30


def to_json(report: Report, names: Names | None = None) -> dict[str, Any]:
    data = {"format": FORMAT, "verdict": overall(report).value, **encode(report)}
    for run, stored, run_names in zip(
        report.targets, data["targets"], names or name_findings(report)
    ):
        findings = [
            {"id": finding.id, "kind": finding.cause.kind, "op": finding.cause.op}
            | {"case": case_path(name), "repro": repro_path(name), **fields}
            for finding, fields, name in zip(run.findings, stored.pop("findings"), run_names)
        ]
        stored.update(verdict=verdict_of(report, run).value, steps=run.steps, findings=findings)
        stored.update(unchecked=unchecked(run), left_out=left_out(run), notes=notes(run))
    return data


def from_json(data: Any, origin: str) -> Report:
    """Raises BadInput, naming `origin` and the key, if the data is malformed or too new."""
    check_format(data, "stridecheck report", FORMAT, origin)
    if isinstance(data.get("targets"), list):
        data = data | {"targets": [*map(_migrated, data["targets"])]}
    report = decode(Report, data, origin)
    for at, run in enumerate(report.targets):
        for fault in _faults(run):
            raise BadInput(f"{origin}: targets[{at}].{fault}")
    return report


def _migrated(run: Any) -> Any:
    """Another release's run may have no gaps, or reasons that we lack. Its words then stay."""
    with suppress(AttributeError, KeyError, TypeError):
        if all(gap["reason"] in Reason.__members__ for gap in run["gaps"]):
            return run
    with suppress(AttributeError, TypeError):  # decoding says what is wrong
        scopes = {"unchecked": "required", "left_out": "recording", "notes": "part"}
        gaps = [
            {"reason": "WORDED", "facts": [text], "scope": scope, "op": text.partition("@")[0]}
            for key, scope in scopes.items()
            for text in run.get(key, ())
        ]
        return run | {"gaps": gaps}
    return run


def load(directory_or_file: str | Path) -> Report:
    path = Path(directory_or_file)
    if path.is_dir():
        path /= FILE_NAME
    return from_json(read_json(path, MAX_BYTES), str(path))


def _faults(run: TargetRun) -> Iterator[str]:
    """What the types alone do not rule out."""
    for key in ("programs", "compared_programs", "untriaged", "tensors", "calls"):
        if (getattr(run, key) or 0) < 0:
            yield f"{key} is negative"
    for op, tally in run.ops.items():
        skipped = (tally.unspecified, tally.unsupported, tally.not_checked, tally.untriaged)
        if min(tally.compared, tally.raised, tally.unread, *skipped, *tally.layouts.values()) < 0:
            yield f"ops[{op!r}] has a negative count"
    if any(len(gap.facts) != gap.reason.value.count("{") for gap in run.gaps):
        yield "gaps has one whose facts do not fit its reason"
    for index, total in (*run.shards, *(part.shard for part in run.parts if part.shard)):
        if not 1 <= index <= total:
            yield f"shards: there is no shard {index} of {total}"
    for at, finding in enumerate(run.findings):
        if finding.cause.kind not in KINDS:
            yield f"findings[{at}].cause.kind must be one of {', '.join(KINDS)}"
        if finding.count <= sum(variant.count for variant in finding.variants):
            yield f"findings[{at}].count is too small"
        if not all(finding.cause.covers(variant.cause) for variant in finding.variants):
            yield f"findings[{at}].variants holds an unrelated cause"
