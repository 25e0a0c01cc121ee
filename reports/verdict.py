"""What a run comes to: each target's verdict, and the exit status. Nothing else decides these."""

from collections.abc import Collection, Iterator
from enum import StrEnum

from stridecheck.reference_impl.registry import stands_for
from stridecheck.reports.record import OpTally, Report, TargetRun
from stridecheck.reports.wording import by_reason

FEWEST_PROGRAMS = 20  # that a timed run must compare in order to pass
_MORE_TIME = "give it more time"


class Verdict(StrEnum):
    """Worst first."""

    DIVERGES = "diverges"
    NOTHING_CHECKED = "nothing checked"
    INCONCLUSIVE = "inconclusive"  # no failure, but too little evidence for a pass
    PARTIAL = "partial"  # no failure so far, but interrupted or short of a shard
    CONFORMS = "conforms"


class Excuse(StrEnum):
    """The option that keeps findings from failing a run."""

    NONE = ""
    UPDATING = "--update-baseline"
    NEVER = "--fail-on never"  # then a lack of time does not fail it either

    @classmethod
    def of(cls, updating: bool, fail_on: str | None) -> "Excuse":
        return cls.NEVER if fail_on == "never" else cls.UPDATING if updating else cls.NONE


def doubts(run: TargetRun) -> list[str]:
    """Each reason why the run, though it may have no finding, is no evidence of conformance."""
    return [] if _fails(run) else [*_unchecked(run), *_short_of_time(run)]


def _fails(run: TargetRun) -> bool:
    return any(finding.fails for finding in run.findings)


def _unchecked(run: TargetRun) -> Iterator[str]:
    # Another shard, or more time, may still reach what no program has tried.
    early = run.timed and run.programs < FEWEST_PROGRAMS
    idle = not run.programs and (run.timed or (run.empty_shard and bool(run.missing_shards)))
    yield from (f"not checked: {call}" for call in by_reason(run.unchecked))
    if not run.steps and not idle and not run.unchecked:
        yield "no step was compared"
    in_reach = early or bool(run.missing_shards)
    if missed := [name for name in run.asked_ops if _was_missed(run, name, in_reach)]:
        yield f"no result was compared for {', '.join(missed)}, which --ops names"
    if 2 * (unread := run.unread.get("values", 0)) > run.tensors:
        yield f"the values of {unread:,} of {run.tensors:,} tensors could not be read"


def _was_missed(run: TargetRun, name: str, in_reach: bool) -> bool:
    """A family is missed only if all its ops are."""
    ops = [op for op in {name, *run.ops, *run.missing_ops} if stands_for(name, op)]
    tallies = [run.ops.get(op, OpTally()) for op in ops]
    declined = name in run.missing_ops or any(t.unsupported or t.unread for t in tallies)
    return not any(tally.checked for tally in tallies) and (declined or not in_reach)


def _short_of_time(run: TargetRun) -> Iterator[str]:
    if run.timed and run.calls is None and run.compared_programs < FEWEST_PROGRAMS:
        yield f"fewer than {FEWEST_PROGRAMS} programs were compared; {_MORE_TIME}"
    if run.untriaged:
        yield f"{run.untriaged:,} of the failing programs were not triaged; {_MORE_TIME}"


def verdict_of(report: Report, run: TargetRun) -> Verdict:
    if _fails(run):
        return Verdict.DIVERGES
    if doubts(run):
        return Verdict.INCONCLUSIVE if run.steps else Verdict.NOTHING_CHECKED
    return Verdict.PARTIAL if report.partial or run.missing_shards else Verdict.CONFORMS


def overall(report: Report) -> Verdict:
    """The worst of the targets' verdicts."""
    verdicts = (verdict_of(report, run) for run in report.targets)
    return min(verdicts, key=list(Verdict).index, default=Verdict.NOTHING_CHECKED)


def exit_status(report: Report, excuse: Excuse = Excuse.NONE, *, merged: bool = False) -> int:
    """A shard may pass, but a `merged` report needs all."""
    never = excuse is Excuse.NEVER
    verdicts = {
        verdict_of(report, run) for run in report.targets if not never or any(_unchecked(run))
    }
    if not merged:
        verdicts.discard(Verdict.PARTIAL)
    if report.partial or not report.targets:
        verdicts.add(Verdict.PARTIAL)
    return status_of(verdicts, findings_fail=not excuse)


def status_of(verdicts: Collection[Verdict], findings_fail: bool = True) -> int:
    """What was not checked, or not finished, is never a pass."""
    if findings_fail and Verdict.DIVERGES in verdicts:
        return 1
    return 0 if set(verdicts) <= {Verdict.CONFORMS, Verdict.DIVERGES} else 2
