"""What `pytest --check-layouts` runs once the tests have ended. It is no command of its own."""

import argparse
import os
import signal
import threading
from collections.abc import Sequence

from stridecheck.cli import _parser
from stridecheck.cli.searching import search_and_report
from stridecheck.conformance import privacy
from stridecheck.conformance.calls.recording.spool import Recorded
from stridecheck.conformance.calls.samples.spec import TORCH
from stridecheck.conformance.calls.spec import CallSpec
from stridecheck.conformance.harness.settings.project_file import DEFAULT_OUT
from stridecheck.conformance.harness.triage.baseline import load_baseline
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief
from stridecheck.reports import output


def fault_in(packages: list[str], words: list[str]) -> str | None:
    """What is wrong with the options, to be said before any test runs."""
    try:
        args = _parser(words).parse_args(words)
        specs = args.specs(args)
        baseline = load_baseline(specs[0].settings.baseline, args.update_baseline)
        for package, spec in zip(packages, specs):
            if not all(map(str.isidentifier, package.split("."))):
                raise BadInput(
                    f"--check-layouts takes a name that can be imported, not {brief(package)}"
                )
            if package == TORCH:
                raise BadInput("for PyTorch's own ops, use `stridecheck check torch`")
            baseline.entries_for(spec)
        output.prepare(specs[0].settings.out or DEFAULT_OUT)
    except BadInput as bad:
        return str(bad)
    return None


def check_recorded(specs: Sequence[CallSpec], args: argparse.Namespace) -> int:
    threading.Thread(target=_stop_with_pytest, daemon=True).start()
    calls = (call for name in args.files for call in Recorded.load(args.recordings, name).calls)
    privacy.withhold({text: name for call in calls for text, name in call.private.items()})
    args.command = args.started_as
    return search_and_report(specs, args)


def _stop_with_pytest() -> None:
    os.read(0, 1)  # it holds the other end, and writes nothing
    os.kill(os.getpid(), signal.SIGTERM)
