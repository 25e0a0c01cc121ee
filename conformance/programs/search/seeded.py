"""The search of generated programs. A timed one spends its time by what it has found so far."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from math import ceil, inf
from time import monotonic

from stridecheck.conformance.harness.clock import Clock
from stridecheck.conformance.harness.examples import LARGEST_BLOCK, Block, blocks_of
from stridecheck.conformance.harness.interface import Profile
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.programs.modes.programs import checker_of
from stridecheck.conformance.programs.search.schedule import (
    SHARES,
    SHARES_WITH_NO_EXCUSE,
    Schedule,
    Work,
)
from stridecheck.conformance.programs.search.sources import Seeded, StandInSieve
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.registry import family_of
from stridecheck.reports.gaps import Reason
from stridecheck.reports.record import Cause, OpTally
from stridecheck.strategies.vocabulary import Vocabulary

DEFAULT_EXAMPLES = 2000
_NOISY = 5  # failing programs, or declined steps, from which an op is mostly left out
_SIEVES = {Work.WRONG_VALUE: StandInSieve.WRONG_VALUE, Work.FAILING: StandInSieve.FAILING}
_SHORT_TURN = 0.1  # seconds, after which a turn of a lesser kind starts nothing more
_SIFTED_BLOCK = 250
_FAR_BLOCK = 16  # times smaller than the usual one


def seeded_search(search: Search[Program]) -> None:
    settings, vocabulary = search.settings, checker_of(search.profile).vocabulary
    search.run.ops = {op: OpTally() for op in vocabulary.unmodelled}  # or none would be missed
    search.run.gaps = (Reason.SLOW_TO_READ(),) * vocabulary.slow
    searchable = bool(vocabulary.searched and vocabulary.dtypes)
    search.begin(search.runner.known.entries, by_turns=searchable)
    blocks = []
    if not searchable:
        search.clock = Clock()  # more time would not help
    elif search.clock.timed:
        _by_turns(search)
    else:
        examples = settings.examples or DEFAULT_EXAMPLES
        blocks = blocks_of(Seeded(settings.seed, vocabulary), examples, settings.shard)
        search.run.empty_shard = not blocks
    search.through(blocks)


def schedule_for(has_stand_in: bool, batch: int, excuses: bool) -> Schedule:
    shares = SHARES if excuses else SHARES_WITH_NO_EXCUSE
    usable = {kind: shares[kind] for kind in Work if has_stand_in or kind not in _SIEVES}
    return Schedule(usable, batch * _SHORT_TURN)


def _by_turns(search: Search[Program]) -> None:
    profile, excuses = search.profile, search.with_baseline or search.runner.blame.allowed
    schedule = schedule_for(checker_of(profile).has_stand_in, profile.batch, excuses)
    entries = iter(() if search.runner.known.updating else search.entries)

    def take(turn: int) -> None:
        with schedule.turn() as kind:
            if kind is not Work.BASELINE:
                started, lines = monotonic(), search.ledger.lines()
                until = inf if kind is Work.USUAL else started + _SHORT_TURN
                search.explore(_steered_block(search, kind, turn), until)
                new = search.ledger.lines()[len(lines) :]
                if any(line.finding.fails for line in new) and not search.with_baseline:
                    schedule.charge(kind, started - monotonic())  # a finding earns its time back
            elif entry := next(entries, None):
                search.judge.replay(entry)
            else:
                schedule.drop(kind)

    search.in_parallel(take, takewhile(lambda _: search.clock.may_search(), count()))


def _steered_block(search: Search[Program], kind: Work, turn: int) -> Block[Program]:
    """Three in four use a quieter vocabulary. Once the target has failed, what fails on its
    stand-in is left to turns of its own."""
    profile, checker, counts = search.profile, checker_of(search.profile), Counter[Cause]()
    for line in search.ledger.lines():
        counts[line.finding.cause] += line.count
    vocabulary = checker.vocabulary
    if turn % 4:
        vocabulary = _quieter(vocabulary, profile, counts, search.so_far().ops)
    sieve, size = _SIEVES.get(kind), min(max(checker.block, profile.batch), LARGEST_BLOCK)
    if kind is Work.FAR:
        size = ceil(size / _FAR_BLOCK)
    elif sieve:
        size = _SIFTED_BLOCK if profile.batch == 1 else ceil(profile.batch / 4)  # as one job
    elif checker.has_stand_in and (counts or search.runner.known.entries):
        sieve = StandInSieve.PASSING
    index, total = search.settings.shard or (1, 1)
    start = (index - 1 + turn * total) * LARGEST_BLOCK
    source = Seeded(search.settings.seed, vocabulary, far=kind is Work.FAR)
    return Block(source, range(start, start + size), sieve)


def _quieter(
    vocabulary: Vocabulary,
    profile: Profile[Program],
    counts: Mapping[Cause, int],
    ops: Mapping[str, OpTally],
) -> Vocabulary:
    """Without the ops that keep failing, which bury others, or that the target keeps declining."""
    blamed: Counter[str] = Counter()
    for cause, failures in counts.items():
        plain = cause.op in checker_of(profile).blameless
        if cause.kind in profile.held_to and cause.names_op and not plain:
            blamed[cause.op] += failures
    noisy = {
        op for op, count in blamed.most_common(len(vocabulary.searched) // 8) if count >= _NOISY
    }
    declined: Counter[str] = Counter()
    whole = checker_of(profile).whole  # a compiler may not say which op it declines
    for op, tally in ops.items():
        for group in (op, family_of(op)):
            declined[group] += tally.unsupported + tally.not_checked * whole - tally.compared

    def quiet(ops: tuple[str, ...]) -> tuple[str, ...]:
        kept = (op for op in ops if max(declined[op], declined[family_of(op)]) < _NOISY)
        return tuple(op for op in kept if op not in noisy) or ops

    return replace(vocabulary, ops=quiet(vocabulary.ops), unmodelled=quiet(vocabulary.unmodelled))
