"""`stridecheck run`"""

import argparse

from stridecheck.cli.options import add_settings, add_update_baseline
from stridecheck.cli.searching import search_and_report
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import SETTINGS, read_settings
from stridecheck.conformance.programs.spec import targets_in
from stridecheck.reports.output import withdraw_pass


def configure(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)
    add_update_baseline(parser)


def execute(args: argparse.Namespace) -> int:
    withdraw_pass(report_folder(args.out))
    return search_and_report(targets_in(read_settings(vars(args))), args)
