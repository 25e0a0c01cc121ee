"""What a worker can be asked to do. Each job takes the worker's subject first."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from time import monotonic
from typing import Generic, NamedTuple

from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.findings import Divergence, E, Failure, Finding
from stridecheck.conformance.harness.interface import Hang, Profile, Subject
from stridecheck.conformance.harness.reduction import C, Goal, Reduction
from stridecheck.conformance.harness.symptoms import alike
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers.gpus import orders_of_gpus
from stridecheck.reports import record
from stridecheck.reports.record import Cause

_SLICE = 0.5  # seconds of screening between reports to the search
_FAILURES_PER_SLICE = 8
_QUICK = 0.005  # seconds for an example, under which it pays to make several ahead
_MOST_AHEAD = 64


class Screened(NamedTuple, Generic[E]):
    taken: int  # from the source
    examples: int  # of those, given to the subject
    tally: Tally
    failures: dict[int, Failure[E]]  # by index


def profile(subject: Subject[E, C]) -> Profile[E]:
    limits = subject.timeout, subject.held_to, subject.batch
    return Profile(
        subject.empty_run(), subject.checker, *limits, subject.built_on, orders_of_gpus()
    )


def screen(
    subject: Subject[E, C], block: Block[E], hangs: Sequence[Hang] = (), until: float = inf
) -> Screened[E]:
    """Check the first examples of a block: at least one batch, and seldom for long."""
    (source, indexes, sieve), checker = block, subject.checker
    cases = zip(indexes, source.cases(indexes, checker))
    tally, failures, taken, examples = Tally(), dict[int, Failure[E]](), 0, 0
    started, width = monotonic(), subject.batch
    ahead = width
    # Making many examples and then checking them is quicker than taking turns, as the code of
    # each side stays in the processor's cache.
    while made := list(islice(cases, ahead)):
        for batch in (dict(made[at : at + width]) for at in range(0, len(made), width)):
            subject.heartbeat.begin(indexes.start + taken)
            taken += len(batch)
            if sieve:
                batch = {at: case for at, case in batch.items() if sieve.keeps(subject, case)}
            examples += len(batch)
            for at, case in list(batch.items()) if hangs else ():
                if any(checker.threatens(hang, case) for hang in hangs):
                    tally.count("not_checked", checker.steps(checker.example(batch.pop(at))))
            for at, divergence in zip(batch, subject.check(list(batch.values()), tally)):
                if divergence:
                    failures[at] = Failure(checker.example(batch[at]), divergence)
            if subject.is_spent:
                return Screened(taken, examples, tally, failures)
        now = monotonic()
        if len(failures) >= _FAILURES_PER_SLICE or now > min(started + _SLICE, until):
            break
        if now - started < taken * _QUICK:
            ahead = max(width, min(4 * ahead, _MOST_AHEAD))
    return Screened(taken, examples, tally, failures)


def diverges(subject: Subject[E, C], example: E) -> Divergence | None:
    subject.heartbeat.begin(0)
    return subject.check([subject.checker.prepare(example)], Tally())[0]


def examine(
    subject: Subject[E, C], example: E, after: Sequence[E] = ()
) -> tuple[Tally, Finding[E] | None]:
    """Check one example as it stands. Those that it comes `after` run only for their effects."""
    prepare, width = subject.checker.prepare, subject.batch
    mates = len(after) - min(len(after), width - 1)  # from here, they share its batch
    subject.heartbeat.begin(-1)
    for at in range(0, mates, width):
        subject.check([*map(prepare, after[at : min(at + width, mates)])], Tally())
    tally, cases = Tally(), [*map(prepare, (*after[mates:], example))]
    subject.heartbeat.begin(0)
    divergence = subject.check(cases, tally)[-1]
    return tally, divergence and subject.checker.finding(cases[-1], divergence, subject.held_to)


def reduce(subject: Subject[E, C], failure: Failure[E], goal: Goal) -> Finding[E] | Cause:
    """On a stand-in if it can. The subject may add a bug to one that they share."""
    checker = subject.checker

    def repeated(on: Subject[E, C], example: E) -> Finding[E] | None:
        again = examine(on, example)[1]
        return again if again and alike(again.divergence, failure.divergence) else None

    for stand_in in subject.stand_ins:
        theirs = repeated(stand_in, failure.example)
        if theirs and (not goal.strict or checker.identical(theirs.divergence, failure.divergence)):
            hint = reduce(stand_in, failure, goal)
            if isinstance(hint, Cause):
                return hint
            if ours := repeated(subject, hint.example):
                return replace(ours, minimal=hint.minimal)
    if subject.batch > 1 and not repeated(subject, failure.example):  # only its batch shows it
        return checker.finding(
            checker.prepare(failure.example), failure.divergence, subject.held_to
        )
    check, width = subject.check_for(failure), min(subject.batch, 8)
    return Reduction(checker, check, goal, subject.held_to, width).run(failure)


def write_up(subject: Subject[E, C], finding: Finding[E]) -> record.Finding:
    return subject.write_up(finding)
