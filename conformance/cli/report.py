"""`stridecheck report`"""

import argparse

from conformance.cli.common import add_settings, exit_status, finish
from conformance.settings import DEFAULT_OUT, read_settings
from reports import stored
from reports.merge import merge


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reports", nargs="+", metavar="DIR", help="a folder with a report.json")
    add_settings(parser, ["out"])


def execute(args: argparse.Namespace) -> int:
    report = merge(stored.load(folder) for folder in args.reports)
    finish(report, read_settings(vars(args)).values.get("out", DEFAULT_OUT), args)
    return exit_status(report) or 2 * any(run.missing_shards for run in report.targets)
