"""What `run` and `exhaust` share: search with progress shown, then write and sum up the report."""

from collections.abc import Callable

from conformance.running.search import Search
from conformance.running.session import run
from conformance.settings.options import Options
from conformance.settings.project_file import DEFAULT_OUT
from conformance.settings.schema import Settings
from reports import output
from reports.record import Report
from reports.terminal import summary_lines
from stridecheck.cli.console import say, showing_progress


def search_and_report(
    settings: Settings,
    options: Options,
    search_with: Callable[[Search], None],
    heading: str,
    command: str,
) -> Report:
    out = settings.out or DEFAULT_OUT
    output.prepare(out)
    say(heading)
    with showing_progress() as watch:
        report = run(settings.targets, options, search_with, watch)
    report.commands = (command,)
    output.write(report, out)
    for line in summary_lines(report, out):
        say(*line)
    return report
