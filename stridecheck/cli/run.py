"""`stridecheck run`"""

import argparse

from conformance.running.search import Search
from conformance.settings.schema import SETTINGS, read_settings
from conformance.triage.baseline import left_out
from reports.verdict import exit_status
from stridecheck.cli.console import say
from stridecheck.cli.options import add_settings
from stridecheck.cli.searching import search_and_report


def configure(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)
    parser.add_argument(
        "--update-baseline",
        action="store_true",
        help="add the new findings to --baseline FILE, and drop its fixed ones",
    )


def execute(args: argparse.Namespace) -> int:
    settings = read_settings(vars(args))
    options = settings.options(args.update_baseline)
    session = search_and_report(
        settings, options, Search.seeded, f"seed {options.seed}", args.command
    )
    report, place = session.report, settings.baseline
    if options.updating and not report.partial:
        options.baseline.updated(report, session.additions).save(str(place))
        say("\n".join([f"Baseline: {place}", *left_out(report)]))
    elif place:
        for name in settings.targets:
            if not options.baseline.entries_for(name):
                say(f"The baseline {place} has no entries for the target {name!r}.")
    return exit_status(report, updating=options.updating, never=options.fail_on == "never")
