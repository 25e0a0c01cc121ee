"""Screen examples in a worker. A death is a failure, even if it does not happen again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple

from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.findings import E, Failure
from stridecheck.conformance.harness.interface import Hang
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.process import Died

_BLOCKS_KEPT = 200


class Sighting(NamedTuple, Generic[E]):
    failure: Failure[E]
    before: tuple[Block[E], ...] = ()  # what its process had screened until then


@dataclass
class Screening(Generic[E]):
    """It is filled as the work goes on, so that what was done outlives an interruption."""

    pool: Pool[E]
    hangs: Sequence[Hang]
    until: float
    examples: int = 0  # given to the subject
    tally: Tally = field(default_factory=Tally)
    sightings: list[Sighting[E]] = field(default_factory=list)

    def screen(self, block: Block[E]) -> int:
        """Check the first examples of a block, and return how many. 0 means that it has ended."""
        (_, indexes, sieve), profile = block, self.pool.profile
        with self.pool.worker() as worker:
            before, death = worker.history, None
            try:
                done = worker.call(profile.timeout, jobs.screen, block, self.hangs, self.until)
            except Died as died:
                death = died
            else:
                if worker.running and (sieve is None or sieve.keeps_most):
                    worker.history = (*before[-_BLOCKS_KEPT:], block.at(indexes[: done.taken]))
        if death:
            return self._after_death(block, death, before)
        self.examples += done.examples
        self.tally.add(done.tally)
        for at, failure in done.failures.items():
            later = range(at + 1, min(at + profile.batch, indexes.start + done.taken))
            ran = block.at(range(indexes.start, at)), block.at(later)
            self.sightings.append(Sighting(failure, before + ran))
        return done.taken

    def _after_death(self, block: Block[E], died: Died, before: tuple[Block[E], ...]) -> int:
        (source, indexes, sieve), profile = block, self.pool.profile
        located = died.position.example in indexes  # if not, it died between two jobs
        at = died.position.example - indexes.start if located else 0
        earlier, suspects = indexes[:at], indexes[at : at + profile.batch]
        case = next(source.cases(suspects, profile.checker), None)
        self._screen_all(block.at(earlier))  # their counts died too
        if case is None:
            return 0
        seen = len(self.sightings)
        if len(suspects) > 1:
            for half in (suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]):
                self._screen_all(block.at(half))
        elif died.position.in_stand_in and sieve:
            self._screen_all(Block(source, suspects))
        else:
            self.examples += 1
        pinned = any(s.failure.divergence.aspect == "process" for s in self.sightings[seen:])
        if not pinned and not died.position.in_stand_in:
            divergence = died.divergence(located and len(suspects) == 1)
            ran = block.at(earlier), block.at(suspects[1:])
            failure = Failure(profile.checker.example(case), divergence)
            self.sightings.append(Sighting(failure, before + ran))
        return at + len(suspects)

    def _screen_all(self, block: Block[E]) -> None:
        while block.indexes and (taken := self.screen(block)):
            block = block.at(block.indexes[taken:])
