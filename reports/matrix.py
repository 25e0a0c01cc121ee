"""Ops against targets: what can be said of each pair."""

from collections import defaultdict
from typing import NamedTuple

from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.reports.record import Finding, OpTally, Report, TargetRun
from stridecheck.reports.wording import CALLS, EAGER_PARTS, counted, terms

# Each state of a cell, and what it means. The worst come first.
STATES = {
    "diverges": "at fault in a finding that fails the run",
    "untriaged": "in failing programs that there was no time to reduce",
    "known": "in the baseline",
    "inherited": "the layer below has it too",
    "tolerated": "of a kind that does not fail the run",
    "flaky": "did not repeat",
    "conforms": "{} compared, and in no finding",
    "thin": "fewer compared, or only contiguous tensors",
    "declined": "each step that was tried was declined, so another may run",
    "unsupported": "the target does not offer it",
    "not checked": "no result compared",
}


class Cell(NamedTuple):
    state: str
    findings: int  # that blame the op
    compared: int
    declined: int
    untriaged: int

    @property
    def trouble(self) -> str:
        if self.state == "untriaged":
            return f"{self.untriaged:,} not triaged"
        if self.state == "diverges":
            return counted(self.findings, "finding")
        return f"{self.findings:,} {self.state}" * bool(self.findings)

    @property
    def counts(self) -> str:
        declined = f", {self.declined:,} declined" * bool(self.declined)
        absent = ", not offered" * (self.state == "unsupported")
        return f"{self.compared:,} compared{declined}{absent}"


def legend(report: Report, states: set[str]) -> dict[str, str]:
    kinds = {terms(run).counted: terms(run).enough for run in report.targets}
    enough = ", or ".join(f"{number} or more {what}" for what, number in kinds.items())
    return {state: text.format(enough) for state, text in STATES.items() if state in states}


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


def columns(report: Report) -> list[list[int]]:
    """The places of each one's runs. Those of one eager PyTorch share a column."""
    found: dict[object, list[int]] = {}
    for at, run in enumerate(report.targets):
        is_eager = run.name in EAGER_PARTS
        found.setdefault(run.environment.get("torch", "") if is_eager else at, []).append(at)
    return [*found.values()]


def column(runs: list[TargetRun], families: dict[str, list[str]]) -> dict[str, Cell]:
    """With the worst state that any of the runs gives an op."""
    every = [_cells(run, families) for run in runs]
    cells = {}
    for op in every[0]:
        states, *counts = zip(*(each[op] for each in every))
        cells[op] = Cell(min(states, key=[*STATES].index), *map(sum, counts))
    return cells


def _cells(run: TargetRun, families: dict[str, list[str]]) -> dict[str, Cell]:
    findings: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in run.findings:
        for op in blamed(run, finding):
            findings[op].append(finding)
    unfinished = {gap.op for gap in run.unchecked}
    cells = {}
    for op in (op for ops in families.values() for op in ops):
        tally = run.ops.get(op, OpTally())
        state = _trouble(findings[op], tally) or _evidence(run, op, tally, op in unfinished)
        declined = tally.raised if terms(run) is CALLS else tally.unsupported
        cells[op] = Cell(state, len(findings[op]), tally.checked, declined, tally.untriaged)
    return cells


def blamed(run: TargetRun, finding: Finding) -> set[str]:
    """An earlier release also stored ops that merely fit the cause, whether or not they ran."""
    ran = {op for op in finding.every_op if run.ops.get(op, OpTally()).compared}
    return {finding.cause.op, *ran}


def _trouble(findings: list[Finding], tally: OpTally) -> str:
    states = {"diverges" if finding.fails else finding.status for finding in findings}
    states |= {"untriaged"} if tally.untriaged else set()
    return min(states, key=[*STATES].index, default="")


def _evidence(run: TargetRun, op: str, tally: OpTally, is_unfinished: bool) -> str:
    if is_unfinished:
        return "not checked"
    if tally.checked:
        enough = tally.checked >= terms(run).enough
        return "conforms" if enough and tally.layouts.keys() != {"contiguous"} else "thin"
    if op in run.missing_ops:
        return "unsupported"
    return "declined" if tally.unsupported and not tally.compared else "not checked"
