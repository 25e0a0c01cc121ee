"""`stridecheck report`. It must work where only Jinja is installed."""

import argparse
from pathlib import Path

from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.reports import output, stored
from stridecheck.reports.headline import last_line
from stridecheck.reports.merge import merge
from stridecheck.reports.terminal import overview
from stridecheck.reports.verdict import Excuse, exit_status


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", metavar="DIR", help="a folder with a report.json")
    parser.add_argument("--out", metavar="DIR", help="where the report goes")
    parser.add_argument(
        "--fail-on", choices=["never"], help="findings do not change the exit status"
    )


def execute(args: argparse.Namespace) -> int:
    out = report_folder(args.out)
    own = {Path(out).resolve(), Path(out, stored.FILE_NAME).resolve()}
    if own.isdisjoint(Path(given).resolve() for given in args.reports):
        output.withdraw_pass(out)
    report = merge(stored.load(folder) for folder in args.reports)
    report.commands = report.commands or (args.command,)
    report.excuse = (excuse := Excuse.of(False, args.fail_on)).value
    output.write(report, out)
    status = exit_status(report, excuse, merged=True)
    print(overview(report, out), last_line(report, status), sep="\n")
    return status
