"""Ops against targets: what can be said of each pair."""

from collections import defaultdict
from typing import NamedTuple

from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.reports.record import Finding, OpTally, Report, TargetRun
from stridecheck.reports.wording import CALLS, PROGRAMS, counted, terms

# Each state of a cell, and what it means.
STATES = {
    "conforms": f"{PROGRAMS.enough} or more results compared, and in no finding",
    "thin": "few results compared, or only of contiguous tensors",
    "diverges": "at fault in a finding that fails the run",
    "involved": "a finding about another op has it too, or covers it",
    "untriaged": "in failing programs that there was no time to reduce",
    "known": "in the baseline",
    "inherited": "the layer below has it too",
    "tolerated": "of a kind that does not fail the run",
    "flaky": "did not repeat",
    "unsupported": "the target declines it",
    "not checked": "no result compared",
}


class Cell(NamedTuple):
    state: str
    findings: int  # that have the op
    tally: OpTally

    @property
    def text(self) -> str:
        match self.state:
            case "conforms" | "thin":
                return f"{self.tally.checked:,}"
            case "untriaged":
                return f"{self.tally.untriaged:,} not triaged"
            case "diverges":
                return counted(self.findings, "finding")
            case "involved":
                return f"in {counted(self.findings, 'finding')}"
        return f"{self.findings:,} {self.state}" if self.findings else self.state


def ops_by_family(report: Report) -> dict[str, list[str]]:
    """Every op there is, so that one left out of the run shows as not checked."""
    modelled = {} if report.targets and all(terms(run) is CALLS for run in report.targets) else OPS
    names = set(modelled)
    for run in report.targets:
        names.update(run.ops, run.missing_ops, (finding.cause.op for finding in run.findings))
    families: dict[str, list[str]] = {family: [] for family in (*map(str, Family), "other")}
    for name in sorted(names, key=lambda name: (name.lower(), name)):
        families[OPS[name].family if name in modelled else "other"].append(name)
    return {family: ops for family, ops in families.items() if ops}


def column(run: TargetRun, families: dict[str, list[str]]) -> dict[str, Cell]:
    findings: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in run.findings:
        for op in finding.every_op:
            findings[op].append(finding)
    unfinished = {gap.op for gap in run.unchecked}
    cells = {}
    for op in (op for ops in families.values() for op in ops):
        tally = run.ops.get(op, OpTally())
        state = _trouble(run, op, findings[op], tally) or _evidence(run, op, tally, unfinished)
        cells[op] = Cell(state, len(findings[op]), tally)
    return cells


def _trouble(run: TargetRun, op: str, findings: list[Finding], tally: OpTally) -> str:
    """Each function that a finding has was seen to fail. A step may only have been there."""
    own = [finding for finding in findings if terms(run) is CALLS or finding.cause.op == op]
    if any(finding.fails for finding in own):
        return "diverges"
    if any(finding.fails for finding in findings):
        return "involved"
    if tally.untriaged:
        return "untriaged"
    statuses = {finding.status for finding in findings}
    return next((state for state in STATES if state in statuses), "")


def _evidence(run: TargetRun, op: str, tally: OpTally, unfinished: set[str]) -> str:
    if tally.checked and op not in unfinished:
        enough = tally.checked >= terms(run).enough
        return "conforms" if enough and tally.layouts.keys() != {"contiguous"} else "thin"
    declined = not tally.compared and (tally.unsupported or op in run.missing_ops)
    return "unsupported" if declined and op not in unfinished else "not checked"
