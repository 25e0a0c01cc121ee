"""Search one target: screen blocks of programs, triage what fails, and confirm what is found."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, takewhile
from math import inf
from time import monotonic
from typing import NamedTuple, TypeVar

from stridecheck.conformance.harness.clock import Clock
from stridecheck.conformance.harness.findings import Failure
from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.triage.baseline import Addition, Entry
from stridecheck.conformance.harness.triage.judge import Judge
from stridecheck.conformance.harness.triage.ledger import Line
from stridecheck.conformance.harness.triage.upstream import linked
from stridecheck.conformance.harness.workers.jobs import Screening
from stridecheck.conformance.harness.workers.process import OutOfTime
from stridecheck.conformance.harness.workers.screening import Harvest, Sighting, screen
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.search.blocks import Block, counted_blocks
from stridecheck.conformance.programs.search.schedule import Schedule, Work
from stridecheck.conformance.programs.search.sources import Stretch
from stridecheck.conformance.programs.search.steering import (
    SHORT_TURN,
    ReductionBudget,
    schedule_for,
    steered_block,
)
from stridecheck.reports.record import OpTally, TargetRun

T = TypeVar("T")


class Progress(NamedTuple):
    target: str
    seconds: float
    programs: int
    steps: int
    findings: int  # that fail the run


class Search:
    def __init__(
        self, checker: Checker, watch: Callable[["Search"], None] = lambda _: None
    ) -> None:
        """`watch` is called a few times a second."""
        self.checker = checker
        self._judge = Judge(
            checker.pool, checker.known, checker.below, checker.vocabulary, checker.options.updating
        )
        self.ledger = self._judge.ledger
        self.bad_input: list[str] = []  # that the search went on in spite of
        self._watch = watch
        self._programs = 0
        self._tally = Tally()
        self._unjudged: Counter[str] = Counter()  # failing programs under no finding, by kind
        self._suspects: Counter[str] = Counter()  # those of a promised kind, by their ops
        self._entries: list[Entry] = []  # those that this search answers for
        self._lock = threading.Lock()
        self._started = monotonic()
        self._with_baseline = bool(checker.known.entries) and not checker.options.updating
        self._budget = ReductionBudget(
            checker.options.jobs, checker.profile.batch, self._with_baseline
        )
        self._clock = Clock()
        self._seeded = self._empty_shard = False

    def seeded(self) -> None:
        """The search that the options ask for."""
        checker, options = self.checker, self.checker.options
        if checker.vocabulary.slow:
            self._tally.notes.add(
                "nine in ten of the large programs, as the target is slow to read"
            )
        searchable = bool(checker.vocabulary.searched and checker.vocabulary.dtypes)
        self._begin(checker.known.entries, by_turns=searchable)
        if not searchable:
            self._clock = Clock()  # more time would not help
            self.through([])
        elif self._clock.timed:
            self._by_turns()
            self.through([])
        else:
            blocks = counted_blocks(options, checker.vocabulary)
            self._empty_shard = not blocks
            self.through(blocks)

    def replay(self, entries: Iterable[Entry]) -> None:
        """List these entries in the result, whether or not the search meets them again."""
        self._entries = list(entries)
        in_time = takewhile(lambda _: monotonic() < self._clock.replays_until, self._entries)
        self._in_parallel(self._judge.replay, in_time)

    def through(self, blocks: Iterable[Block]) -> None:
        self._in_parallel(self._explore, iter(blocks))
        # One that does not repeat no longer hides those that were folded into it.
        while monotonic() < self._clock.deadline and (line := self.ledger.take_up()):
            self._in_parallel(self._confirm, chain([line], iter(self.ledger.take_up, None)))

    def additions(self) -> list[Addition]:
        return self._judge.additions()

    def progress(self) -> Progress:
        failing = sum(finding.fails for finding in self.ledger.findings())
        with self._lock:
            steps = self._tally.steps
        seconds = monotonic() - self._started
        return Progress(self.checker.profile.name, seconds, self._programs, steps, failing)

    def result(self) -> TargetRun:
        """The record of what has been found."""
        checker, options = self.checker, self.checker.options
        findings, unjudged = self.ledger.conclusions(), self._unjudged.copy()
        for finding in [f for f in findings if (f.cause.kind, f.status) == ("hang", "unconfirmed")]:
            findings.remove(finding)  # it may have been a lone timeout
            unjudged["hang"] += finding.count
        run = self._tally.recorded_in(checker.profile.empty_run())
        unreached = {op: OpTally() for op in checker.vocabulary.unmodelled if self._seeded}
        ops = run.ops if run.of_calls else unreached | run.ops
        return replace(
            run,
            ops={op: replace(tally, untriaged=self._suspects[op]) for op, tally in ops.items()},
            programs=self._programs,
            unreduced=unjudged.total(),
            untriaged=sum(unjudged[kind] for kind in checker.profile.held_to),
            asked_ops=options.asked_ops,
            timed=self._clock.timed,
            empty_shard=self._empty_shard,
            findings=checker.pool.write_up([linked(run.name, f) for f in findings]),
            baseline=[checker.known.status(entry) for entry in self._entries],
            seeds=(options.seed,) if self._seeded else (),
            shards=(options.shard,) if options.shard else (),
            seconds=monotonic() - self._started,
            replay_options=options.for_a_replay,
        )

    def _begin(self, entries: Sequence[Entry], by_turns: bool = False) -> None:
        """Start the clock, and replay these entries, unless a timed search will `by_turns`."""
        checker, options = self.checker, self.checker.options
        self._seeded = True
        if options.updating:  # it needs every entry, so the clock starts after them
            self.replay(entries)
        if options.time is not None:
            checker.pool.wake()
            self._clock = Clock(options.time)
            checker.pool.deadline = self._clock.deadline
        if by_turns and self._clock.timed:
            self._entries = list(entries)
        elif not options.updating:
            self.replay(entries)

    def _by_turns(self) -> None:
        excuses = self._with_baseline or self.checker.below.allowed
        schedule = schedule_for(self.checker.profile, excuses)
        entries = iter(() if self.checker.options.updating else self._entries)

        def take(turn: int) -> None:
            with schedule.turn() as kind:
                if kind is not Work.BASELINE:
                    self._take_turn(kind, turn, schedule)
                elif entry := next(entries, None):
                    self._judge.replay(entry)
                else:
                    schedule.drop(kind)

        self._in_parallel(take, takewhile(lambda _: self._clock.may_search(), count()))

    def _take_turn(self, kind: Work, turn: int, schedule: Schedule) -> None:
        started, lines = monotonic(), self.ledger.lines()
        with self._lock:
            ops = self._tally.by_op()
        block = steered_block(self.checker, kind, turn, lines, ops)
        self._explore(block, until=inf if kind is Work.USUAL else monotonic() + SHORT_TURN)
        new = self.ledger.lines()[len(lines) :]
        if any(line.finding.fails for line in new) and not self._with_baseline:
            schedule.charge(kind, started - monotonic())  # a finding earns its time back

    def _explore(self, block: Block, until: float = inf) -> bool:
        """Returns whether it got to the block's end."""
        source, indexes, sieve = block
        # A counted search learns afresh in each block, so that jobs and shards change nothing.
        met: dict[int, Line] = {}
        while indexes and self._clock.may_search() and monotonic() < until:
            started = monotonic()
            how = Screening(self._judge.hangs(), sieve, self._clock.searches_until)
            taken, sightings = self._screen(Stretch(source, indexes), how)
            screening = monotonic() - started
            indexes = indexes[taken:] if taken else range(0)
            for sighting in sorted(sightings, key=lambda s: -s.failure.divergence.severity):
                joinable = self.ledger.lines() if self._clock.timed else met.values()
                if line := self._triage(sighting, joinable):
                    met[id(line)] = line
                while due := self.ledger.take_up(self._is_urgent):
                    self._confirm(due)
            self._clock.note(screening, monotonic() - started, self._is_decided())
        return not indexes

    def _screen(self, stretch: Stretch, how: Screening) -> tuple[int, list[Sighting]]:
        """Each failure counts as unjudged from now until it has been triaged."""
        pool, harvest, stalled = self.checker.pool, Harvest(), False
        try:
            return screen(pool, stretch, how, harvest), harvest.sightings
        except OutOfTime as cut_off:
            stalled = self._clock.looks_stalled(cut_off.busy_for)
            raise
        finally:
            with self._lock:
                self._programs += harvest.programs
                self._tally.add(harvest.tally)
                for sighting in harvest.sightings:
                    self._count_unjudged(sighting.failure, 1)
                self._unjudged["hang"] += stalled

    def _triage(self, sighting: Sighting, met: Iterable[Line]) -> Line | None:
        kind, started = sighting.failure.divergence.kind, monotonic()
        if self._can_wait(kind):
            line = self._judge.recognise(sighting, met)
        else:
            line = self._judge.judge(sighting, met, self._clock.reduces_until)
            self._budget.spend(kind, monotonic() - started)
        if line:
            with self._lock:
                self._count_unjudged(sighting.failure, -1)
            if len(ops := self.checker.profile.mode.suspects(sighting.failure)) == 1:
                self.ledger.involve(line, *ops)
        return line

    def _count_unjudged(self, failure: Failure, change: int) -> None:
        profile, kind = self.checker.profile, failure.divergence.kind
        self._unjudged[kind] += change
        if kind in profile.held_to:
            self._suspects.update(dict.fromkeys(profile.mode.suspects(failure), change))

    def _can_wait(self, kind: str) -> bool:
        """A failure is left unreduced on purpose only where that cannot change the outcome."""
        in_time = self._budget.allows(kind) and monotonic() < self._clock.searches_until
        if not self._clock.timed or in_time:
            return False
        if kind not in self.checker.profile.held_to:
            return True
        return self._is_decided()

    def _is_decided(self) -> bool:
        failing = any((line.outcome or line.finding).fails for line in self.ledger.lines())
        return failing and not self.checker.options.updating

    def _is_urgent(self, finding: Finding) -> bool:
        """Whether to confirm it at once: a hang changes what is searched, and time may run out."""
        return finding.cause.kind == "hang" or (self._clock.timed and finding.fails)

    def _confirm(self, line: Line) -> None:
        line.outcome = self.checker.confirmer.confirm(line.finding, line.sighting)

    def _in_parallel(self, work: Callable[[T], object], items: Iterator[T]) -> None:
        """One thread for each job. They only wait on workers, so the GIL is no bar."""
        taking = threading.Lock()

        def drain() -> None:
            with suppress(OutOfTime):
                while True:
                    with taking:
                        item = next(items, None)
                    if item is None:
                        return
                    work(item)

        jobs = self.checker.options.jobs
        with ThreadPoolExecutor(jobs) as threads:
            pending = {threads.submit(drain) for _ in range(jobs)}
            try:
                while pending:
                    done, pending = wait(pending, 0.25, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._watch(self)
            except BaseException:
                self.checker.close()
                raise
