"""Ops against targets: what can be said of each pair."""

from typing import NamedTuple

from reference_impl.registry import OPS, Family
from reports.record import Finding, OpTally, Report, TargetRun


class Cell(NamedTuple):
    # "diverges", "known", "tolerated", "flaky", "conforms", "unsupported" or "not checked"
    state: str
    findings: int
    tally: OpTally


def ops_by_family(report: Report) -> dict[str, list[str]]:
    """Every op there is, so that one left out of the run shows as not checked."""
    modelled = {} if report.targets and all(run.of_calls for run in report.targets) else OPS
    names = set(modelled)
    for run in report.targets:
        names.update(run.ops, run.missing_ops, (finding.cause.op for finding in run.findings))
    families: dict[str, list[str]] = {family: [] for family in (*map(str, Family), "other")}
    for name in sorted(names, key=lambda name: (name.lower(), name)):
        families[OPS[name].family if name in modelled else "other"].append(name)
    return {family: ops for family, ops in families.items() if ops}


def column(run: TargetRun, families: dict[str, list[str]]) -> dict[str, Cell]:
    findings: dict[str, list[Finding]] = {}
    for finding in run.findings:
        findings.setdefault(finding.cause.op, []).append(finding)
    cells = {op: _cell(run, op, findings.get(op, [])) for ops in families.values() for op in ops}
    for finding in run.findings if run.of_calls else ():  # its bug may show in other functions too
        for op in {variant.cause.op for variant in finding.variants} & cells.keys():
            if cells[op].state == "conforms":
                cells[op] = cells[op]._replace(
                    state="diverges" if finding.fails else finding.status
                )
    return cells


def _cell(run: TargetRun, op: str, findings: list[Finding]) -> Cell:
    tally = run.ops.get(op, OpTally())
    if failing := sum(finding.fails for finding in findings):
        return Cell("diverges", failing, tally)
    for status in ("known", "tolerated", "flaky"):
        if count := sum(finding.status == status for finding in findings):
            return Cell(status, count, tally)
    if any(call.startswith(f"{op}@") for call in run.unchecked):
        return Cell("not checked", 0, tally)
    if tally.checked:
        return Cell("conforms", 0, tally)
    unsupported = not tally.compared and (tally.unsupported or op in run.missing_ops)
    return Cell("unsupported" if unsupported else "not checked", 0, tally)
