"""The options that go with `--check-layouts`."""

from collections.abc import Iterator
from itertools import pairwise

import pytest

from stridecheck.conformance.calls.recording.spool import DEFAULT_MIB
from stridecheck.keyword_flags import LISTS, SWITCHES
from stridecheck.pytest_options import FLAG, PREFIX, Spellings

# Each is passed on to `stridecheck check`.
OPTIONS = {
    "out": ("DIR", "where the report goes"),
    "baseline": ("FILE", "known findings, which do not fail the run"),
    "ops": ("a,b", "check only these functions"),
    "skip-ops": ("a,b", "leave these functions out"),
    "time": ("SECONDS", "how long to spend on each package (600)"),
    "call-time": ("SECONDS", "how long to spend on all the layouts of one call (60)"),
    "call-size": ("MIB", "the most that a call may hold, with its module (128)"),
    "timeout": ("SECONDS", "how long one call may take, with its backward pass (30)"),
    "examples": ("N", "drawn layouts for each call, after the named ones"),
    "seed": ("N", "for the drawn layouts (0)"),
    "jobs": ("N", "worker processes; by default one for each core, or each GPU"),
    "fail-on": ("KIND|never", "fail on this kind and worse"),
    **{name: ("a,b", purpose) for name, purpose in LISTS.items()},
}


def add_options(spellings: Spellings) -> None:
    for name, (placeholder, purpose) in OPTIONS.items():
        action = "append" if placeholder == "a,b" else "store"
        spellings.add(name, metavar=placeholder, help=purpose, action=action)
    spellings.add(
        "update-baseline", action="store_true", help="rewrite --baseline FILE from this run"
    )


def passed_on(config: pytest.Config) -> list[str]:
    words = [
        f"--{name}" for name in ("update-baseline", *SWITCHES) if config.getoption(PREFIX + name)
    ]
    for name in OPTIONS:
        given = config.getoption(PREFIX + name)
        values = given if isinstance(given, list) else [] if given is None else [given]
        words += [f"--{name}={value}" for value in values]
    return words


def call_mib(config: pytest.Config) -> int:
    return int(config.getoption(PREFIX + "call-size") or DEFAULT_MIB)


def misleading(config: pytest.Config) -> Iterator[str]:
    """pytest looks for its settings before any plugin is loaded, by every path it is given."""
    started = config.invocation_params
    words, here = [*map(str, started.args)], started.dir
    for flag, value in pairwise(words):
        is_ours = flag.removeprefix("--").removeprefix(PREFIX) in ("out", "baseline", FLAG)
        elsewhere = not (here / value).resolve().is_relative_to(here.resolve())
        if is_ours and elsewhere and config.inipath is None and config.rootpath != here:
            yield (
                f"Warning: pytest took {value} for a test's path, and may have missed your "
                f"settings file. Write {flag}={value}"
            )
