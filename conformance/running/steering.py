"""How a timed search spends its time, given what it has found so far."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from time import monotonic

from conformance.running.schedule import Work
from conformance.workers.jobs import Sieve
from conformance.workers.profile import Profile
from reference_impl.registry import family_of
from reports.record import KINDS, Cause, OpTally
from strategies.vocabulary import Vocabulary

_NOISY = 5  # failing programs, or declined steps, from which an op is mostly left out
_MILD = KINDS[KINDS.index("stride") :]
_SHARE = 0.2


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
    for op, tally in ops.items():
        for group in (op, family_of(op)):
            declined[group] += tally.unsupported - tally.compared

    def quiet(ops: tuple[str, ...]) -> tuple[str, ...]:
        kept = (op for op in ops if max(declined[op], declined[family_of(op)]) < _NOISY)
        return tuple(op for op in kept if op not in noisy) or ops

    return replace(vocabulary, ops=quiet(vocabulary.ops), unmodelled=quiet(vocabulary.unmodelled))


def sieve_for(kind: Work, profile: Profile, keeps_failing: bool) -> Sieve | None:
    """Once a target has failed, what fails on its stand-in is left to turns of its own."""
    if kind is Work.USUAL and profile.has_stand_in and keeps_failing:
        return Sieve.PASSING
    return {Work.WRONG_VALUE: Sieve.WRONG_VALUE, Work.FAILING: Sieve.FAILING}.get(kind)


class Ration:
    """A reduction can cost a hundred programs, so once the verdict is in, some get only a share of
    the time: those of milder kinds, or with a baseline, all, as most would end at its entries."""

    def __init__(self, jobs: int, with_baseline: bool) -> None:
        self._jobs = jobs
        self._kinds = KINDS if with_baseline else _MILD
        self._started = monotonic()
        self._spent = 0.0

    def allows(self, kind: str) -> bool:
        available = (monotonic() - self._started) * self._jobs * _SHARE
        return kind not in self._kinds or self._spent <= available

    def spend(self, kind: str, seconds: float) -> None:
        if kind in self._kinds:
            self._spent += seconds
