"""Screen programs in a worker. A death is a failure, even if it does not happen again."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stridecheck.conformance.harness.findings import Failure
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.harness.workers.jobs import Screening, Sieve
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.process import Died
from stridecheck.conformance.programs.search.sources import Stretch

_STRETCHES_KEPT = 200


class Sighting(NamedTuple):
    failure: Failure
    before: tuple[Stretch, ...] = ()  # what its process had screened until then


@dataclass
class Harvest:
    """It is filled as the work goes on, so that what was done outlives an interruption."""

    programs: int = 0  # given to the target
    tally: Tally = field(default_factory=Tally)
    sightings: list[Sighting] = field(default_factory=list)


def screen(pool: Pool, stretch: Stretch, how: Screening, into: Harvest) -> int:
    """Check the first programs of a stretch, and return how many. 0 means that it has ended."""
    source, indexes = stretch
    batch = pool.profile.batch
    with pool.worker() as worker:
        before, death = worker.history, None
        try:
            done = worker.call(pool.profile.timeout, jobs.screen, source, indexes, how)
        except Died as died:
            death = died
        else:
            if worker.running and how.sieve in (None, Sieve.PASSING):
                worker.history = (
                    *before[-_STRETCHES_KEPT:],
                    Stretch(source, indexes[: done.taken]),
                )
    if death:
        return _after_death(pool, stretch, how, into, death, before)
    into.programs += done.programs
    into.tally.add(done.tally)
    for at, failure in done.failures.items():
        mates = range(indexes.start, min(at + batch, indexes.start + done.taken))
        ran = Stretch(source, mates[: at - mates.start]), Stretch(source, range(at + 1, mates.stop))
        into.sightings.append(Sighting(failure, before + ran))
    return done.taken


def _after_death(
    pool: Pool,
    stretch: Stretch,
    how: Screening,
    into: Harvest,
    died: Died,
    before: tuple[Stretch, ...],
) -> int:
    source, indexes = stretch
    located = died.position.program in indexes  # if not, it died between two jobs
    at = died.position.program - indexes.start if located else 0
    earlier, suspects = indexes[:at], indexes[at : at + pool.profile.batch]
    case = next(source.cases(suspects, pool.profile.mode), None)
    _screen_all(pool, Stretch(source, earlier), how, into)  # their counts died too
    if case is None:
        return 0
    seen = len(into.sightings)
    if len(suspects) > 1:
        for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
            _screen_all(pool, Stretch(source, half), how, into)
    elif died.position.in_stand_in and how.sieve:
        _screen_all(pool, Stretch(source, suspects), how._replace(sieve=None), into)
    else:
        into.programs += 1
    pinned = any(s.failure.divergence.aspect == "process" for s in into.sightings[seen:])
    if not pinned and not died.position.in_stand_in:
        own = located and len(suspects) == 1
        divergence = died.divergence if own else died.divergence._replace(call=0, at=0)
        ran = Stretch(source, earlier), Stretch(source, suspects[1:])
        into.sightings.append(Sighting(Failure(case.program, divergence), before + ran))
    return at + len(suspects)


def _screen_all(pool: Pool, stretch: Stretch, how: Screening, into: Harvest) -> None:
    source, indexes = stretch
    while indexes and (taken := screen(pool, Stretch(source, indexes), how, into)):
        indexes = indexes[taken:]
