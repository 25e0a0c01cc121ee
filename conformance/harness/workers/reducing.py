"""The job of reducing a failure inside a worker, with the help of the target's stand-in."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.reduction import Goal, Reducer
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers.jobs import describe, diverges
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.causes.symptoms import alike, identical
from stridecheck.conformance.programs.modes.choice import mode_of
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.reduce.choice import reducer_for
from stridecheck.conformance.targets.loading import load
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reports.record import Cause


def reduce(driver: Driver, failure: Failure, goal: Goal) -> Finding | Cause:
    """The reduced finding, or the cause already met that it comes down to."""
    for stand_in in (each for each in driver.stand_ins if _shares(each, failure, goal.strict)):
        hint = reduce(stand_in, failure, goal)
        if isinstance(hint, Cause):
            return hint
        if divergence := _repeats(driver, Failure(hint.program, failure.divergence)):
            return replace(
                describe(driver, Failure(hint.program, divergence)), minimal=hint.minimal
            )
    if driver.target.batch > 1 and not _repeats(driver, failure):
        return describe(driver, failure)  # only its batch shows it, so no candidate would
    reducer = _reducer(driver, failure, goal)
    reduced, cause = reducer.reduce(failure)
    return (
        cause
        if cause in goal.met
        else replace(describe(driver, reduced), minimal=reducer.may_go_on)
    )


def _shares(stand_in: Driver, failure: Failure, exactly: bool) -> bool:
    """A target may add a bug of its own to one that its stand-in has, and then they differ."""
    theirs = _repeats(stand_in, failure)
    return bool(theirs and (not exactly or identical(theirs, failure.divergence)))


def _repeats(driver: Driver, failure: Failure) -> Divergence | None:
    again = diverges(driver, failure.program)
    return again if again and alike(again, failure.divergence) else None


@cache
def _eager() -> Driver:
    return Driver(load("eager"))


def _reducer(driver: Driver, failure: Failure, goal: Goal) -> Reducer[Any]:
    mode = mode_of(driver)
    # Moves are blind, and may lead to a call that the reference takes and PyTorch does not.
    own_judge = driver.of_calls or driver.loaded.name == "eager"
    unguarded = own_judge or diverges(_eager(), failure.program)

    def confirmed(cases: Sequence[Traced]) -> list[Divergence | None]:
        found = zip(cases, mode.check(driver, cases, Tally()))
        return [
            None if d and not unguarded and diverges(_eager(), c.program) else d for c, d in found
        ]

    coarse = failure.divergence.kind not in driver.held_to
    return reducer_for(mode)(confirmed, goal, mode, coarse, min(driver.target.batch, 8))
