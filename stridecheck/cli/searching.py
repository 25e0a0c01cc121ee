"""What the searching commands share: show progress, then write and sum up the report."""

import argparse
from collections.abc import Callable, Sequence

from stridecheck.cli.console import say, showing_progress
from stridecheck.conformance.harness.findings import E
from stridecheck.conformance.harness.interface import Spec
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.session import Session
from stridecheck.conformance.harness.settings.project_file import DEFAULT_OUT
from stridecheck.conformance.harness.triage.baseline import load_baseline
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.privacy import hide
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import output
from stridecheck.reports.headline import last_line
from stridecheck.reports.record import Report
from stridecheck.reports.terminal import Span, summary_lines
from stridecheck.reports.verdict import Excuse, Verdict, exit_status
from stridecheck.reports.wording import counted, printable


def search_and_report(
    specs: Sequence[Spec[E]],
    args: argparse.Namespace,
    explore: Callable[[Search[E]], None] | None = None,
    heading: str = "",
) -> int:
    """Returns the exit status."""
    settings = specs[0].settings
    baseline = load_baseline(settings.baseline, getattr(args, "update_baseline", False))
    output.prepare(out := settings.out or DEFAULT_OUT)
    say(heading or f"seed {settings.seed}")
    session, failed = Session(specs, baseline), True
    report = session.report
    report.commands = (hide(args.command),)
    report.excuse = (excuse := Excuse.of(baseline.updating, settings.fail_on)).value
    with stopping.deferred():
        try:
            with showing_progress() as watch:
                session.run(explore, watch)
            failed = False
        finally:
            if report.targets or not failed:  # a target that cannot load leaves earlier findings be
                _publish(report, out)
    if bad := session.bad_input:
        say(f"No pass: {counted(len(bad), 'call')} could not be made.")
        more = f"\nThe report lists {counted(len(bad) - 1, 'more call')} like this."
        raise BadInput(printable(bad[0]) + more * (len(bad) > 1))
    if baseline.updating and not report.partial:
        say("\n".join(baseline.update(report, session.additions)))
    elif baseline.place:
        for name in (spec.name for spec in specs if not baseline.targets.get(spec.name)):
            say(f"The baseline {baseline.place} has no entries for the target {name!r}.")
    status = exit_status(report, excuse)
    role = (Verdict.CONFORMS, Verdict.DIVERGES, Verdict.INCONCLUSIVE)[status]
    say(Span(last_line(report, status), role))
    return status


def _publish(report: Report, out: str) -> None:
    """The disk may be full, or the terminal gone. The other still gets the findings."""
    written = None
    try:
        output.write(report, out)
        written = out
    finally:
        for line in summary_lines(report, written):
            say(*line)
