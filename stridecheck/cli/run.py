"""`stridecheck run`"""

import argparse

from conformance.settings.schema import SETTINGS, read_settings
from stridecheck.cli.options import add_settings, add_update_baseline
from stridecheck.cli.searching import seeded_search


def configure(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, SETTINGS)
    add_update_baseline(parser)


def execute(args: argparse.Namespace) -> int:
    settings = read_settings(vars(args))
    options = settings.options(args.update_baseline)
    return seeded_search(settings.targets, settings, options, args.command)
