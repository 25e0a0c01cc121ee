"""What `pytest --check-layouts` runs once the tests have ended. It is no command of its own."""

import argparse
import os
import signal
import threading
from dataclasses import replace

from stridecheck.cli import _parser
from stridecheck.cli.searching import seeded_search
from stridecheck.conformance import privacy
from stridecheck.conformance.calls.recording.spool import Recorded
from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.settings.project_file import DEFAULT_OUT
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief
from stridecheck.reports import output
from stridecheck.strategies.calls.choice import target_in


def fault_in(packages: list[str], words: list[str]) -> str | None:
    """What is wrong with the options, to be said before any test runs."""
    try:
        args = _parser(words).parse_args(words)
        out = args.read(args)[0].out or DEFAULT_OUT
        for package in packages:
            if not all(map(str.isidentifier, package.split("."))):
                raise BadInput(
                    f"--check-layouts takes a name that can be imported, not {brief(package)}"
                )
            if target_in(package):
                raise BadInput("for PyTorch's own ops, use `stridecheck check torch`")
        output.prepare(out)
    except BadInput as bad:
        return str(bad)
    return None


def check_recorded(args: argparse.Namespace, settings: Settings, options: Options) -> int:
    """The same layouts are drawn in every run, unless a seed is given."""
    assert options.calls is not None
    threading.Thread(target=_stop_with_pytest, daemon=True).start()
    choice = replace(options.calls, seconds=options.time)
    seed = settings.seed or 0
    options = replace(
        options, calls=choice, time=None, seed=seed, shard=None, recordings=args.recordings
    )
    calls = (call for name in args.files for call in Recorded.load(args.recordings, name).calls)
    privacy.withhold({text: name for call in calls for text, name in call.private.items()})
    return seeded_search(args.files, settings, options, args.started_as)


def _stop_with_pytest() -> None:
    os.read(0, 1)  # it holds the other end, and writes nothing
    os.kill(os.getpid(), signal.SIGTERM)
