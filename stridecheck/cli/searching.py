"""What `run` and `exhaust` share: search with progress shown, then write and sum up the report."""

from collections.abc import Callable

from conformance.running.search import Search
from conformance.running.session import Session
from conformance.settings.options import Options
from conformance.settings.project_file import DEFAULT_OUT
from conformance.settings.schema import Settings
from reports import output
from reports.terminal import summary_lines
from stridecheck.cli.console import say, showing_progress


def search_and_report(
    settings: Settings,
    options: Options,
    search_with: Callable[[Search], None],
    heading: str,
    command: str,
) -> Session:
    out = settings.out or DEFAULT_OUT
    output.prepare(out)
    say(heading)
    session = Session(settings.targets, options)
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
            for line in summary_lines(report, out):
                say(*line)
    return session
