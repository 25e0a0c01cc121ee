"""What a whole report comes to, in words."""

from collections import Counter
from collections.abc import Iterator

from stridecheck.reports.record import Report, TargetRun
from stridecheck.reports.verdict import Excuse, Verdict, doubts, exit_status, verdict_of
from stridecheck.reports.wording import DEMO, counted, label, listed, one_line

_OUTCOMES = ("Passed", "Failed", "No pass")  # by exit status
_PHRASES = {
    Verdict.NOTHING_CHECKED: ("had nothing checked", "had nothing checked"),
    Verdict.INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
    Verdict.PARTIAL: ("was only partly searched", "were only partly searched"),
    Verdict.CONFORMS: ("conforms", "conform"),
}
_TARGETS_NAMED = 6
_UNFINISHED = "Partial report: the search did not finish."
_SUPERSEDED = "This report is of an earlier run. The latest one in its folder has written none."


def headline(report: Report) -> str:
    """Whether the run failed, and on which targets."""
    status = exit_status(report, Excuse(report.excuse), merged=True)
    return f"{_outcome(report, status)}: {_sentences(report)[0]}"


def details(report: Report) -> str:
    """What follows the headline: the other targets, and how much was checked."""
    return " ".join(_sentences(report)[1:])


def last_line(report: Report, status: int) -> str:
    """For a command that exits with `status`."""
    return f"{_outcome(report, status)}: {' '.join(_sentences(report))}"


def _outcome(report: Report, status: int) -> str:
    excused = report.excuse and not status and exit_status(report)
    return f"Not failed, because of {report.excuse}" if excused else _OUTCOMES[status]


def _sentences(report: Report) -> list[str]:
    """The worst first. The demos are set apart, since they are meant to fail."""
    if report.superseded:
        return ["the latest run did not finish."]
    real = [run for run in report.targets if not run.demo]
    demos = [run for run in report.targets if run.demo]
    clauses = []
    for verdict in Verdict:
        if runs := [run for run in real if verdict_of(report, run) is verdict]:
            names = listed((label(report, run) for run in runs), _TARGETS_NAMED)
            phrase = _PHRASES.get(verdict)
            clauses.append(f"{names} {phrase[len(runs) > 1]}" if phrase else _failing(runs, names))
    if demos:
        caught = sum(bool(run.findings) for run in demos)
        first = caught and not any(f.fails for run in real for f in run.findings)
        said = f"{caught} of {counted(len(demos), DEMO + ' demo')} caught"
        clauses.insert(0 if first else len(clauses), said)
    if excused := sum(not finding.fails for run in real for finding in run.findings):
        clauses.append(f"{counted(excused, 'other finding')} did not fail the run")
    clauses += [f"Checked {_amount(report)}"] if clauses else ["no target was run"]
    return [f"{clause}." for clause in clauses]


def _failing(runs: list[TargetRun], names: str) -> str:
    failing = [finding for run in runs for finding in run.findings if finding.fails]
    layers = Counter(finding.also_on for finding in failing if finding.also_on)
    shared = "".join(f"; {n:,} also on {one_line(layer, 60)}" for layer, n in layers.items())
    return f"{counted(len(failing), 'finding')} on {names}{shared}"


def _amount(report: Report) -> str:
    parts = []
    if runs := [run for run in report.targets if run.calls is None]:
        steps, programs = sum(run.steps for run in runs), sum(run.programs for run in runs)
        parts.append(f"{counted(steps, 'step')} of {counted(programs, 'program')}")
    if runs := [run for run in report.targets if run.calls is not None]:
        layouts = sum(tally.checked for run in runs for tally in run.ops.values())
        calls = sum(run.calls or 0 for run in runs)
        parts.append(f"{counted(layouts, 'layout')} of {counted(calls, 'call')}")
    return ", and ".join(parts)


def warnings(report: Report) -> list[str]:
    """What a reader must know before trusting the verdict, and what they should act on."""
    found = [_SUPERSEDED if report.superseded else _UNFINISHED] if report.partial else []
    gaps: dict[str, list[str]] = {}
    for run in report.targets:
        for gap in run.missing_shards:
            gaps.setdefault(gap, []).append(label(report, run))
    found += [f"Missing shard {gap} for {listed(labels)}." for gap, labels in gaps.items()]
    found += [warning for run in report.targets for warning in _about(run, label(report, run))]
    layers = {f.also_on: None for run in report.targets for f in run.findings if f.fails}
    if shared := listed(one_line(layer, 60) for layer in layers if layer):
        found.append(f"To excuse the findings that are also on {shared}, add --allow inherited.")
    return found


def _about(run: TargetRun, name: str) -> Iterator[str]:
    yield from (f"No pass for {name}: {one_line(why, 2000)}." for why in doubts(run))
    openings = {
        "changed": f"Known on {name}, but now failing in another way",
        "fixed": f"Fixed on {name}, so no longer needed in the baseline",
    }
    for state, opening in openings.items():
        if ids := [one_line(entry.id) for entry in run.baseline if entry.state == state]:
            yield f"{opening}: {listed(ids, 100)}."
