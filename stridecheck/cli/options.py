"""A run's settings, as the options of a command."""

import argparse
from collections.abc import Iterable

from conformance.settings.schema import SETTINGS


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        typed, purpose = SETTINGS[name]
        action = "append" if typed.repeatable else "store"
        parser.add_argument(
            f"--{name}", dest=name, metavar=typed.placeholder, action=action, help=purpose
        )
