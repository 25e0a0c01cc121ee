"""What a run comes to: each target's verdict, and the exit status. Nothing else decides these."""

from collections.abc import Collection
from enum import StrEnum

from reports.record import Report, TargetRun


class Verdict(StrEnum):
    """Worst first."""

    DIVERGES = "diverges"
    NOTHING_CHECKED = "nothing checked"
    PARTIAL = "partial"  # no failure so far, but interrupted or short of a shard
    CONFORMS = "conforms"


def lacking(run: TargetRun) -> str | None:
    """Why the run is no evidence that its target conforms, if it is none."""
    compared = {op for op, tally in run.ops.items() if tally.compared}
    if not compared:
        return "No step was compared"
    if run.asked_ops and compared.isdisjoint(run.asked_ops):  # the others only built operands
        return "None of the ops that were asked for was compared"
    return None


def verdict_of(report: Report, run: TargetRun) -> Verdict:
    if any(finding.fails for finding in run.findings):
        return Verdict.DIVERGES
    if lacking(run):
        return Verdict.NOTHING_CHECKED
    return Verdict.PARTIAL if report.partial or run.missing_shards else Verdict.CONFORMS


def overall(report: Report) -> Verdict:
    """The worst of the targets' verdicts."""
    verdicts = (verdict_of(report, run) for run in report.targets)
    return min(verdicts, key=list(Verdict).index, default=Verdict.NOTHING_CHECKED)


def exit_status(report: Report, findings_fail: bool = True, merged: bool = False) -> int:
    """One shard may pass by itself, but a `merged` report needs them all."""
    verdicts = {verdict_of(report, run) for run in report.targets} or {Verdict.NOTHING_CHECKED}
    if not merged:
        verdicts.discard(Verdict.PARTIAL)
    if report.partial:
        verdicts.add(Verdict.PARTIAL)
    return status_of(verdicts, findings_fail)


def status_of(verdicts: Collection[Verdict], findings_fail: bool = True) -> int:
    """What was not checked, or not finished, is never a pass."""
    if findings_fail and Verdict.DIVERGES in verdicts:
        return 1
    return 2 if Verdict.NOTHING_CHECKED in verdicts or Verdict.PARTIAL in verdicts else 0
