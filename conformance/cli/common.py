"""What the commands that run targets share."""

import argparse
import shlex
from collections.abc import Iterable
from pathlib import Path

from conformance.settings import REPEATABLE, SETTINGS
from reports import output
from reports.record import Report, Verdict
from reports.terminal import summary


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        placeholder, _, purpose = SETTINGS[name]
        action = "append" if name in REPEATABLE else "store"
        parser.add_argument(
            f"--{name}", dest=name, metavar=placeholder, action=action, help=purpose
        )


def finish(report: Report, out: str, args: argparse.Namespace) -> None:
    report.commands = report.commands or (shlex.join(["stridecheck", *args.argv]),)
    output.write(report, out)
    print(summary(report, Path(out)))


def exit_status(report: Report, findings_fail: bool = True) -> int:
    """A run that checked nothing, or did not finish, is never a pass."""
    verdicts = {report.verdict_of(run) for run in report.targets}
    if findings_fail and Verdict.DIVERGES in verdicts:
        return 1
    unfinished = report.partial or not verdicts or Verdict.NOTHING_CHECKED in verdicts
    return 2 if unfinished else 0
