"""What the runner and its workers tell each other about a report. Nothing here needs torch."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.replay.report import Report
from stridecheck.reference_impl.program import Program

Key = tuple[int, int]  # of an event: the file's line, and how many events it has had
# An eager run is numbered, and any after the first is nudged with that seed.
Run = Literal["posted", "recorded"] | int


class Plan(NamedTuple):
    report: Report
    folder: Path  # for the journals
    target: str | None  # in place of the report's own back end
    compiles: bool = True  # if not, what the report compiles is just run
    home: Path | None = None  # to run in, in place of the current folder


class Ending(NamedTuple):
    how: str  # "ran", "asserted", "exited", "raised", "crash" or "hang"
    text: str = ""
    line: int = 0
    has_compiled: bool = False
    notes: Sequence[str] = ()


class Difference(NamedTuple):
    key: Key  # of the event
    call: Key  # the same, or for a backward pass, that of the call which it went through
    function: str
    compiler: str
    divergence: Divergence


class Judgement(NamedTuple):
    difference: Difference | None
    compared: list[str]  # the compiler of each event
    missed: list[str]  # whole events that were not compared
    gaps: list[str]  # parts of events


class Recording(NamedTuple):
    programs: list[Program]  # the same steps, on plainer values and then on the real ones
    left_out: list[str]  # ops
    targets: Sequence[str] = ()  # on which they may fail as the report did


def job(subject: Any, name: str, *args: Any) -> Any:
    """One of the functions of `jobs`, which only a worker may import."""
    return getattr(import_module(f"{__package__}.jobs"), name)(subject, *args)
