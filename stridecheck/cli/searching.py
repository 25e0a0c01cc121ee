"""What the searching commands share: show progress, then write and sum up the report."""

from collections.abc import Callable, Iterable, Sequence

from conformance.running.search import Search
from conformance.running.session import Session
from conformance.settings.options import Options
from conformance.settings.project_file import DEFAULT_OUT
from conformance.settings.schema import Settings
from conformance.triage.baseline import left_out
from reference_impl.errors import BadInput
from reports import output
from reports.record import Report
from reports.terminal import summary_lines
from reports.verdict import exit_status
from reports.wording import counted, printable
from stridecheck.cli.console import say, showing_progress

Details = Callable[[Report], Iterable[str]]


def seeded_search(
    names: Sequence[str],
    settings: Settings,
    options: Options,
    command: str,
    details: Details = lambda _: (),
) -> int:
    """Returns the exit status. `details` are printed before the summary."""
    heading = f"seed {options.seed}"
    session = search_and_report(
        names, settings, options, lambda s: s.seeded(), heading, command, details
    )
    if bad := session.bad_input:
        more = f"\nThe report lists {counted(len(bad) - 1, 'more call')} like this." * (
            len(bad) > 1
        )
        raise BadInput(printable(bad[0]) + more)
    report, place = session.report, settings.baseline
    if options.updating and not report.partial:
        options.baseline.updated(report, session.additions).save(str(place))
        say("\n".join([f"Baseline: {place}", *left_out(report)]))
    elif place:
        for name in names:
            if not options.baseline.entries_for(name):
                say(f"The baseline {place} has no entries for the target {name!r}.")
    return exit_status(report, updating=options.updating, never=options.fail_on == "never")


def search_and_report(
    names: Sequence[str],
    settings: Settings,
    options: Options,
    search_with: Callable[[Search], None],
    heading: str,
    command: str,
    details: Details = lambda _: (),
) -> Session:
    out = settings.out or DEFAULT_OUT
    output.prepare(out)
    say(heading)
    session = Session(names, options)
    report = session.report
    report.commands = (command,)
    failed = True
    try:
        with showing_progress() as watch:
            session.run(search_with, watch)
        failed = False
    finally:
        if report.targets or not failed:  # a target that cannot load leaves an earlier report be
            output.write(report, out)
            for text in details(report):
                say(text)
            for line in summary_lines(report, out):
                say(*line)
    return session
