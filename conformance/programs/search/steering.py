"""How a timed search spends its time, given what it has found so far."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import monotonic

from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.triage.ledger import Line
from stridecheck.conformance.harness.workers.jobs import Sieve
from stridecheck.conformance.harness.workers.profile import Profile
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.conformance.programs.search.blocks import Block, timed_block
from stridecheck.conformance.programs.search.schedule import (
    SHARES,
    SHARES_WITH_NO_EXCUSE,
    Schedule,
    Work,
)
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.reference_impl.registry import family_of
from stridecheck.reports.record import KINDS, Cause, OpTally
from stridecheck.strategies.vocabulary import Vocabulary

_NOISY = 5  # failing programs, or declined steps, from which an op is mostly left out
_MILD = KINDS[KINDS.index("stride") :]
_SHARE = 0.2
_SIEVES = {Work.WRONG_VALUE: Sieve.WRONG_VALUE, Work.FAILING: Sieve.FAILING}
SHORT_TURN = 0.1  # seconds, after which a turn of a lesser kind starts nothing more


def schedule_for(profile: Profile, excuses: bool) -> Schedule:
    shares = SHARES if excuses else SHARES_WITH_NO_EXCUSE
    usable = {kind: shares[kind] for kind in Work if profile.has_stand_in or kind not in _SIEVES}
    return Schedule(usable, profile.batch * SHORT_TURN)


def steered_block(
    checker: Checker, kind: Work, turn: int, lines: Sequence[Line], ops: Mapping[str, OpTally]
) -> Block:
    """Three in four use a quieter vocabulary. Once the target has failed, what fails on its
    stand-in is left to turns of its own."""
    options, profile, vocabulary = checker.options, checker.profile, checker.vocabulary
    counts = Counter[Cause]()
    for line in lines:
        counts[line.finding.cause] += line.count
    if turn % 4:
        vocabulary = quieter(vocabulary, profile, counts, ops)
    sieve = _SIEVES.get(kind)
    if kind is Work.USUAL and profile.has_stand_in and (lines or checker.known.entries):
        sieve = Sieve.PASSING
    source = Seeded(options.seed, vocabulary, far=kind is Work.FAR)
    return timed_block(options, source, profile, turn, sieve)


def quieter(
    vocabulary: Vocabulary,
    profile: Profile,
    counts: Mapping[Cause, int],
    ops: Mapping[str, OpTally],
) -> Vocabulary:
    """Without the ops that keep failing, which bury others, or that the target keeps declining."""
    blamed: Counter[str] = Counter()
    for cause, failures in counts.items():
        plain = cause.op in profile.mode.blameless
        if cause.kind in profile.held_to and cause.names_op and not plain:
            blamed[cause.op] += failures
    noisy = {
        op for op, count in blamed.most_common(len(vocabulary.searched) // 8) if count >= _NOISY
    }
    declined: Counter[str] = Counter()
    whole = isinstance(profile.mode, WholeProgram)  # a compiler may not say which op it declines
    for op, tally in ops.items():
        for group in (op, family_of(op)):
            declined[group] += tally.unsupported + tally.not_checked * whole - tally.compared

    def quiet(ops: tuple[str, ...]) -> tuple[str, ...]:
        kept = (op for op in ops if max(declined[op], declined[family_of(op)]) < _NOISY)
        return tuple(op for op in kept if op not in noisy) or ops

    return replace(vocabulary, ops=quiet(vocabulary.ops), unmodelled=quiet(vocabulary.unmodelled))


class ReductionBudget:
    """A reduction can cost a hundred programs, so once the verdict is in, some get only a share of
    the time: those of milder kinds, or with a baseline, all, as most would end at its entries."""

    def __init__(self, jobs: int, batch: int, with_baseline: bool) -> None:
        self._jobs = jobs
        self._kinds = KINDS if with_baseline else _MILD
        self._started = monotonic()
        self._spent = batch - 1.0  # where batches pay, a reduction costs about as many seconds

    def allows(self, kind: str) -> bool:
        available = (monotonic() - self._started) * self._jobs * _SHARE
        return kind not in self._kinds or self._spent <= available

    def spend(self, kind: str, seconds: float) -> None:
        if kind in self._kinds:
            self._spent += seconds
