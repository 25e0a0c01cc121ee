"""What a worker can be asked to check. Each job takes the worker's Driver first."""

from collections.abc import Sequence
from enum import Enum
from itertools import islice
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, cast

from stridecheck.conformance.harness.findings import Divergence, Example, Failure
from stridecheck.conformance.harness.interface import Case, Hang
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.modes.choice import mode_of
from stridecheck.conformance.programs.modes.compiled_calls import foreseen
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.search.sources import Source
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.strategies.calls.choice import CallChoice, Listing
from stridecheck.strategies.calls.plan import Survey
from stridecheck.strategies.calls.trial import CallKey

if TYPE_CHECKING:
    from stridecheck.conformance.calls.subject import CallDriver

_SLICE = 0.5  # seconds of screening between reports to the search
_FAILURES_PER_SLICE = 8
_QUICK = 0.005  # seconds for a program, under which it pays to make several ahead
_MOST_AHEAD = 64


class Sieve(Enum):
    """Which programs the target is given, by what its stand-in makes of them."""

    PASSING = (None, "error-type", "cosmetic", "not_checked")
    FAILING = ("value", "shape", "aliasing", "stride", "raises", "unsupported")
    WRONG_VALUE = ("value",)

    def keeps(self, stand_in: Driver, case: Case) -> bool:
        hint = foreseen(stand_in, cast(Traced, case))
        return getattr(hint, "kind", hint) in self.value


class Screening(NamedTuple):
    """How to screen."""

    hangs: tuple[Hang, ...] = ()
    sieve: Sieve | None = None
    until: float = inf  # by the monotonic clock


class Screened(NamedTuple):
    taken: int  # from the source
    programs: int  # of those, given to the target
    tally: Tally
    failures: dict[int, Failure]  # by index


def screen(driver: Driver, source: Source, indexes: range, how: Screening) -> Screened:
    """Check the first programs of `indexes`: at least one batch, and seldom for long."""
    mode = mode_of(driver)
    cases = zip(indexes, source.cases(indexes, mode))
    tally, failures, taken, programs = Tally(), dict[int, Failure](), 0, 0
    started, width = monotonic(), driver.target.batch
    ahead = width
    # Making many programs and then checking them is quicker than taking turns, as the code of
    # each side stays in the processor's cache.
    while made := list(islice(cases, ahead)):
        for batch in (dict(made[at : at + width]) for at in range(0, len(made), width)):
            driver.heartbeat.begin(indexes.start + taken)
            taken += len(batch)
            if how.sieve and (stand_in := driver.stand_in):
                batch = {at: case for at, case in batch.items() if how.sieve.keeps(stand_in, case)}
            programs += len(batch)
            for at, case in list(batch.items()) if how.hangs else ():
                if any(mode.threatens(hang, case) for hang in how.hangs):
                    tally.count("not_checked", batch.pop(at).program.body)
            for at, divergence in zip(batch, mode.check(driver, list(batch.values()), tally)):
                if divergence:
                    failures[at] = Failure(batch[at].program, divergence)
        now = monotonic()
        if len(failures) >= _FAILURES_PER_SLICE or now > min(started + _SLICE, how.until):
            break
        if now - started < taken * _QUICK:
            ahead = max(width, min(4 * ahead, _MOST_AHEAD))
    return Screened(taken, programs, tally, failures)


def chosen_functions(driver: Driver, choice: CallChoice) -> list[str]:
    return choice.among(cast("CallDriver", driver).functions())


def list_calls(driver: Driver, function: str, choice: CallChoice) -> Listing:
    return cast("CallDriver", driver).listing(function, choice)


def survey(driver: Driver, call: CallKey, seed: int, examples: int | None) -> Survey:
    """Run a call on packed copies, to learn what can be tried."""
    return cast("CallDriver", driver).survey(call, seed, examples)


def diverges(driver: Driver, program: Example) -> Divergence | None:
    driver.heartbeat.begin(0)
    mode = mode_of(driver)
    return mode.check(driver, [mode.trace(program)], Tally())[0]


def examine(
    driver: Driver, program: Example, after: Sequence[Example] = ()
) -> tuple[Tally, Finding | None]:
    """Check one program as it stands. Those that it comes `after` run only for their effects."""
    mode, width = mode_of(driver), driver.target.batch
    mates = len(after) - min(len(after), width - 1)  # from here, they share its batch
    driver.heartbeat.begin(-1)
    for at in range(0, mates, width):
        mode.check(driver, [*map(mode.trace, after[at : min(at + width, mates)])], Tally())
    tally, cases = Tally(), [*map(mode.trace, (*after[mates:], program))]
    driver.heartbeat.begin(0)
    divergence = mode.check(driver, cases, tally)[-1]
    return tally, divergence and mode.finding(cases[-1], divergence, driver.held_to)


def describe(driver: Driver, failure: Failure) -> Finding:
    """The finding for a failure. Nothing is run on the target."""
    mode = mode_of(driver)
    return mode.finding(mode.trace(failure.program), failure.divergence, driver.held_to)
