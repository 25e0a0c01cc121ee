"""A run's settings, as the options of a command."""

import argparse
from collections.abc import Iterable, Mapping

from stridecheck.conformance.harness.settings.schema import SETTINGS


def add_settings(
    parser: argparse.ArgumentParser, names: Iterable[str], purposes: Mapping[str, str] = {}
) -> None:
    """`purposes` has the help for those that mean something else in this command."""
    for name in names:
        typed, purpose = SETTINGS[name]
        purpose = purposes.get(name, purpose)
        action = "append" if typed.repeatable else "store"
        parser.add_argument(
            f"--{name}", dest=name, metavar=typed.placeholder, action=action, help=purpose
        )


def add_update_baseline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--update-baseline",
        action="store_true",
        help="add the new findings to --baseline FILE, and drop its fixed ones",
    )
