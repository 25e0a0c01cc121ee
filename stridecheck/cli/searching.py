"""What the searching commands share: show progress, then write and sum up the report."""

from collections.abc import Callable, Sequence

from stridecheck.cli.console import say, showing_progress
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.session import Session
from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.settings.project_file import DEFAULT_OUT
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.triage.baseline import left_out
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.privacy import hide
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import headline, output
from stridecheck.reports.record import Report
from stridecheck.reports.terminal import Span, summary_lines
from stridecheck.reports.verdict import Verdict, exit_status
from stridecheck.reports.wording import counted, printable


def seeded_search(names: Sequence[str], settings: Settings, options: Options, command: str) -> int:
    """Returns the exit status."""
    heading = f"seed {options.seed}"
    session = search_and_report(names, settings, options, lambda s: s.seeded(), heading, command)
    report, place, never = session.report, settings.baseline, options.fail_on == "never"
    if bad := session.bad_input:
        say(f"No pass: {counted(len(bad), 'call')} could not be made.")
        more = f"\nThe report lists {counted(len(bad) - 1, 'more call')} like this."
        raise BadInput(printable(bad[0]) + more * (len(bad) > 1))
    if options.updating and not report.partial:
        options.baseline.updated(report, session.additions).save(str(place))
        say("\n".join([f"Baseline: {place}", *left_out(report)]))
    elif place:
        for name in names:
            if not options.baseline.entries_for(name):
                say(f"The baseline {place} has no entries for the target {name!r}.")
    status = exit_status(report, updating=options.updating, never=never)
    return conclude(report, status, options.excuse)


def conclude(report: Report, status: int, excuse: str = "") -> int:
    role = (Verdict.CONFORMS, Verdict.DIVERGES, Verdict.INCONCLUSIVE)[status]
    say(Span(headline.last_line(report, status, excuse), role))
    return status


def search_and_report(
    names: Sequence[str],
    settings: Settings,
    options: Options,
    search_with: Callable[[Search], None],
    heading: str,
    command: str,
) -> Session:
    out = settings.out or DEFAULT_OUT
    output.prepare(out)
    say(heading)
    session = Session(names, options)
    report = session.report
    report.commands = (hide(command),)
    failed = True
    with stopping.deferred():
        try:
            with showing_progress() as watch:
                session.run(search_with, watch)
            failed = False
        finally:
            if report.targets or not failed:  # a target that cannot load leaves earlier findings be
                _publish(report, out)
    return session


def _publish(report: Report, out: str) -> None:
    """The disk may be full, or the terminal gone. The other still gets the findings."""
    written = None
    try:
        output.write(report, out)
        written = out
    finally:
        for line in summary_lines(report, written):
            say(*line)
