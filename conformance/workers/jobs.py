"""What a worker can be asked to do. Each job takes the worker's Driver first."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from time import monotonic
from typing import NamedTuple

from conformance.causes.finding import Finding
from conformance.causes.symptoms import alike
from conformance.compare.divergence import Divergence, Failure
from conformance.compare.tally import Tally
from conformance.loading.by_name import load
from conformance.modes.choice import mode_of
from conformance.observe.driver import Driver
from conformance.reduce.reducer import Reducer
from conformance.sources.programs import Source
from reference_impl.program import Program
from reference_impl.program.trace import Traced
from reports.record import Cause
from strategies.vocabulary import Vocabulary

_SLICE = 0.5  # seconds of screening between reports to the search
_FAILURES_PER_SLICE = 8
_QUICK = 0.005  # seconds for a program, under which it pays to make several ahead
_MOST_AHEAD = 48


class Screened(NamedTuple):
    taken: int  # from the source
    programs: int  # of those, given to the target
    tally: Tally
    failures: list[Failure]


def screen(
    driver: Driver, source: Source, indexes: range, hanging: frozenset[str], guided: bool = False
) -> Screened:
    """Check the first programs of `indexes`. Those with an op known to hang are passed over."""
    mode = mode_of(driver.target)
    cases = source.cases(indexes, mode)
    tally, failures, taken, programs = Tally(), list[Failure](), 0, 0
    started, width = monotonic(), driver.target.batch
    ahead = width
    # Making many programs and then checking them is quicker than taking turns, as the code of
    # each side stays in the processor's cache.
    while made := list(islice(cases, ahead)):
        for batch in (made[at : at + width] for at in range(0, len(made), width)):
            driver.heartbeat.begin(indexes.start + taken)
            taken += len(batch)
            if guided and driver.stand_in:
                hints = mode.check(driver.stand_in, batch, Tally())
                batch = [case for case, hint in zip(batch, hints) if hint and hint.kind == "value"]
            programs += len(batch)
            batch = _without(hanging, batch, tally) if hanging else batch
            for case, divergence in zip(batch, mode.check(driver, batch, tally)):
                if divergence:
                    failures.append(Failure(case.program, divergence))
        spent = monotonic() - started
        if len(failures) >= _FAILURES_PER_SLICE or spent > _SLICE:
            break
        if spent < taken * _QUICK:
            ahead = max(width, min(4 * ahead, _MOST_AHEAD))
    return Screened(taken, programs, tally, failures)


def _without(ops: frozenset[str], cases: list[Traced], tally: Tally) -> list[Traced]:
    kept = []
    for case in cases:
        steps = case.program.setup + case.program.body
        if any(step.op in ops for step in steps):
            tally.count("not_checked", steps)
        else:
            kept.append(case)
    return kept


def diverges(driver: Driver, program: Program) -> Divergence | None:
    driver.heartbeat.begin(0)
    mode = mode_of(driver.target)
    return mode.check(driver, [mode.trace(program)], Tally())[0]


def examine(driver: Driver, program: Program) -> tuple[Tally, Finding | None]:
    """Check one program as it stands."""
    driver.heartbeat.begin(0)
    mode = mode_of(driver.target)
    tally, case = Tally(), mode.trace(program)
    [divergence] = mode.check(driver, [case], tally)
    return tally, divergence and mode.finding(case, divergence, driver.held_to)


def describe(driver: Driver, failure: Failure) -> Finding:
    """The finding for a failure. Nothing is run on the target."""
    mode = mode_of(driver.target)
    return mode.finding(mode.trace(failure.program), failure.divergence, driver.held_to)


def reduce(
    driver: Driver, failure: Failure, vocabulary: Vocabulary, known: Sequence[Cause]
) -> Finding | Cause:
    """The reduced finding, or the known cause that it comes down to."""
    if driver.stand_in and _repeats(driver.stand_in, failure):
        hint = reduce(driver.stand_in, failure, vocabulary, known)
        if isinstance(hint, Cause):
            return hint
        program = hint.program
        if divergence := _repeats(driver, Failure(program, failure.divergence)):
            return describe(driver, Failure(program, divergence))
    if driver.target.batch > 1 and not _repeats(driver, failure):
        return describe(driver, failure)  # only its batch shows it, so no candidate would
    reduced, cause = _reduce_on(driver, failure, vocabulary, known)
    return cause if cause in known else describe(driver, reduced)


def _repeats(driver: Driver, failure: Failure) -> Divergence | None:
    again = diverges(driver, failure.program)
    return again if again and alike(again, failure.divergence) else None


@cache
def _eager() -> Driver:
    return Driver(load("eager"))


def _reduce_on(
    driver: Driver, failure: Failure, vocabulary: Vocabulary, known: Sequence[Cause]
) -> tuple[Failure, Cause]:
    mode = mode_of(driver.target)
    # Moves are blind, and may lead to a call that the reference takes and PyTorch does not.
    unguarded = driver.loaded.name == "eager" or diverges(_eager(), failure.program)

    def confirmed(cases: Sequence[Traced]) -> list[Divergence | None]:
        found = zip(cases, mode.check(driver, cases, Tally()))
        return [
            None if d and not unguarded and diverges(_eager(), c.program) else d for c, d in found
        ]

    return Reducer(
        confirmed,
        vocabulary,
        mode,
        coarse=failure.divergence.kind not in driver.held_to,
        known=known,
        width=min(driver.target.batch, 8),
    ).reduce(failure)
