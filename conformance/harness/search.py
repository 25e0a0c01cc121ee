"""Search one subject: screen blocks of examples, triage what fails, and confirm what is found."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from itertools import chain, takewhile
from math import inf
from time import monotonic
from typing import Generic, TypeVar

from stridecheck.conformance.harness.clock import Clock, ReductionBudget
from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.findings import E, Failure, Finding
from stridecheck.conformance.harness.interface import Spec
from stridecheck.conformance.harness.settings.schema import CORES
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.triage.baseline import Baseline, Entry
from stridecheck.conformance.harness.triage.blame import Blame
from stridecheck.conformance.harness.triage.confirm import Confirmer
from stridecheck.conformance.harness.triage.judge import Judge
from stridecheck.conformance.harness.triage.known import Known
from stridecheck.conformance.harness.triage.ledger import Line
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.harness.workers.process import OutOfTime
from stridecheck.conformance.harness.workers.screening import Screening, Sighting
from stridecheck.reports.merge import gather
from stridecheck.reports.record import TargetRun

T = TypeVar("T")


class Runner(Generic[E]):
    """One subject's workers, and all that its searches share."""

    def __init__(self, spec: Spec[E], baseline: Baseline) -> None:
        self.spec, self.pool = spec, Pool(spec)
        try:
            self.known, self.blame = Known(self.pool, baseline), Blame(self.pool)
        except BaseException:
            self.close()
            raise
        self.confirmer = Confirmer(self.pool, self.blame)

    def close(self) -> None:
        self.pool.close()


class Search(Generic[E]):
    """A Spec gives it examples, in its `explore`."""

    def __init__(
        self, runner: Runner[E], watch: Callable[["Search[E]"], None] = lambda _: None
    ) -> None:
        """`watch` is called a few times a second."""
        self.runner, self.pool, self.profile = runner, runner.pool, runner.pool.profile
        self.settings = runner.spec.settings
        self.judge = Judge(self.pool, runner.known, runner.blame)
        self.ledger = self.judge.ledger
        self.run = replace(self.profile.run)  # for what `explore` has to add to the counts
        self.entries: Sequence[Entry] = ()  # the baseline's, that this search answers for
        self.bad_input: list[str] = []  # that the search went on in spite of
        self.clock, self.started = Clock(), monotonic()
        self.with_baseline = bool(runner.known.entries) and not runner.known.updating
        self._watch = watch
        self._examples, self.tally = 0, Tally()
        self._unjudged: Counter[str] = Counter()  # failures under no finding, by kind
        self._suspects: Counter[str] = Counter()  # those of a promised kind, by their ops
        self._lock = threading.Lock()
        self._jobs = self.settings.jobs or len(self.profile.gpus) or CORES
        self._budget = ReductionBudget(self._jobs, self.profile.batch, self.with_baseline)

    def begin(self, entries: Sequence[Entry], by_turns: bool = False) -> None:
        """Start the clock, and replay these entries, unless a timed search will `by_turns`."""
        self.run.seeds, self.entries = (self.settings.seed,), entries
        if updating := self.runner.known.updating:  # it needs them all, so it does not count them
            self.replay(entries)
        if self.settings.time is not None:
            self.pool.wake()
            self.clock = Clock(self.settings.time)
            self.pool.deadline = self.clock.deadline
        if not updating and not (by_turns and self.clock.timed):
            self.replay(entries)

    def replay(self, entries: Sequence[Entry]) -> None:
        """List these entries in the result, whether or not the search meets them again."""
        self.entries = entries
        in_time = takewhile(lambda _: monotonic() < self.clock.replays_until, entries)
        self.in_parallel(self.judge.replay, in_time)

    def through(self, blocks: Iterable[Block[E]]) -> None:
        """Explore these, and then confirm all that has been found."""
        self.in_parallel(self.explore, iter(blocks))
        # One that does not repeat no longer hides those that were folded into it.
        while monotonic() < self.clock.deadline and (line := self.ledger.take_up()):
            self.in_parallel(self._confirm, chain([line], iter(self.ledger.take_up, None)))

    def so_far(self) -> TargetRun:
        """With the counts, and no findings."""
        with self._lock:
            run = self.tally.recorded_in(self.run)
        return replace(run, programs=self._examples, seconds=monotonic() - self.started)

    def result(self) -> TargetRun:
        findings, unjudged = self.ledger.conclusions(), self._unjudged.copy()
        for finding in [f for f in findings if (f.cause.kind, f.status) == ("hang", "unconfirmed")]:
            findings.remove(finding)  # it may have been a lone timeout
            unjudged["hang"] += finding.count
        written = self.pool.write_up([*map(self.runner.blame.linked, findings)])
        run, shard = self.so_far(), self.settings.shard
        return replace(
            run,
            ops={op: replace(tally, untriaged=self._suspects[op]) for op, tally in run.ops.items()},
            unreduced=unjudged.total(),
            untriaged=sum(unjudged[kind] for kind in self.profile.held_to),
            timed=self.clock.timed,
            findings=gather(written),
            baseline=[*map(self.runner.known.status, self.entries)],
            shards=(shard,) if shard else (),
            replay_options=self.runner.spec.replay_options(),
        )

    def explore(
        self, block: Block[E], until: float = inf, met: dict[int, Line[E]] | None = None
    ) -> bool:
        """Returns whether it got to the block's end. Blocks may share what they have `met`."""
        # A counted search learns afresh in each block, so that jobs and shards change nothing.
        met = {} if met is None else met
        while block.indexes and self.clock.may_search() and monotonic() < until:
            started = monotonic()
            taken, sightings = self._screen(block)
            screening = monotonic() - started
            block = block.at(block.indexes[taken:] if taken else range(0))
            for sighting in sorted(sightings, key=lambda s: -s.failure.divergence.severity):
                joinable = self.ledger.lines() if self.clock.timed else met.values()
                if line := self._triage(sighting, joinable):
                    met[id(line)] = line
                while due := self.ledger.take_up(self._is_urgent):
                    self._confirm(due)
            self.clock.note(screening, monotonic() - started, self._is_decided())
        return not block.indexes

    def in_parallel(self, work: Callable[[T], object], items: Iterator[T]) -> None:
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

        with ThreadPoolExecutor(self._jobs) as threads:
            pending = {threads.submit(drain) for _ in range(self._jobs)}
            try:
                while pending:
                    done, pending = wait(pending, 0.25, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._watch(self)
            except BaseException:
                self.pool.close()
                raise

    def _screen(self, block: Block[E]) -> tuple[int, list[Sighting[E]]]:
        """Each failure counts as unjudged from now until it has been triaged."""
        done, stalled = Screening(self.pool, self.judge.hangs(), self.clock.searches_until), False
        try:
            return done.screen(block), done.sightings
        except OutOfTime as cut_off:
            stalled = self.clock.looks_stalled(cut_off.busy_for)
            raise
        finally:
            with self._lock:
                self._examples += done.examples
                self.tally.add(done.tally)
                for sighting in done.sightings:
                    self._count_unjudged(sighting.failure, 1)
                self._unjudged["hang"] += stalled

    def _triage(self, sighting: Sighting[E], met: Iterable[Line[E]]) -> Line[E] | None:
        kind, started = sighting.failure.divergence.kind, monotonic()
        if self._can_wait(kind):
            line = self.judge.recognise(sighting, met)
        else:
            line = self.judge.judge(sighting, met, self.clock.reduces_until)
            self._budget.spend(kind, monotonic() - started)
        if line:
            with self._lock:
                self._count_unjudged(sighting.failure, -1)
            if len(ops := self.profile.checker.suspects(sighting.failure)) == 1:
                self.ledger.involve(line, *ops)
        return line

    def _count_unjudged(self, failure: Failure[E], change: int) -> None:
        profile, kind = self.profile, failure.divergence.kind
        self._unjudged[kind] += change
        if kind in profile.held_to:
            self._suspects.update(dict.fromkeys(profile.checker.suspects(failure), change))

    def _can_wait(self, kind: str) -> bool:
        """A failure is left unreduced on purpose only where that cannot change the outcome."""
        in_time = self._budget.allows(kind) and monotonic() < self.clock.searches_until
        if not self.clock.timed or in_time:
            return False
        if kind not in self.profile.held_to:
            return True
        return self._is_decided()

    def _is_decided(self) -> bool:
        failing = any((line.outcome or line.finding).fails for line in self.ledger.lines())
        return failing and not self.runner.known.updating

    def _is_urgent(self, finding: Finding[E]) -> bool:
        """Whether to confirm it at once: a hang changes what is searched, and time may run out."""
        return finding.cause.kind == "hang" or (self.clock.timed and finding.fails)

    def _confirm(self, line: Line[E]) -> None:
        line.outcome = self.runner.confirmer.confirm(line.finding, line.sighting)
