"""`stridecheck run`"""

import argparse

from stridecheck.cli.options import add_settings, add_update_baseline
from stridecheck.cli.searching import seeded_search
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import SETTINGS, read_settings
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.reports.output import withdraw_pass


def configure(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)
    add_update_baseline(parser)


def execute(args: argparse.Namespace) -> int:
    withdraw_pass(report_folder(args.out))
    settings = read_settings(vars(args))
    fork_server(settings.targets)  # reading a baseline may need eager
    options = settings.options(args.update_baseline)
    return seeded_search(settings.targets, settings, options, args.command)
