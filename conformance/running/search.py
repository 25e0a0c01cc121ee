"""Search one target: screen blocks of programs, reduce what fails, and confirm what is found."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count
from math import ceil
from time import monotonic
from typing import NamedTuple, TypeVar

from conformance.causes.finding import Finding
from conformance.compare.divergence import Failure
from conformance.compare.tally import Tally
from conformance.running.checker import Checker
from conformance.running.steering import Ration, quieter
from conformance.sources.programs import Seeded, Source
from reports.merge import fold
from reports.record import BaselineEntryStatus, Cause, TargetRun

T = TypeVar("T")

_LEAST_BLOCKS = 16  # so that a small run can still be shared out
_LARGEST_BLOCK = 1000
_GUIDED_BLOCK = 250


class Block(NamedTuple):
    source: Source
    indexes: range
    guided: bool = False  # only what diverges on the stand-in is run on the target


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
        self._watch = watch
        self._programs = self._unreduced = 0
        self._tally = Tally()
        self._entries: list[BaselineEntryStatus] = []
        self._found: dict[Cause, Finding] = {}
        self._counts: Counter[Cause] = Counter()
        self._hanging: frozenset[str] = frozenset()
        self._lock = threading.Lock()
        self._started = monotonic()
        self._ration = Ration(checker.options.jobs)
        self._seeded = False
        self._deadline: float | None = None
        self._excused = {
            known.cause: known for _, known, _ in checker.known.replayed.values() if known
        }

    def seeded(self) -> None:
        """The search that the options ask for."""
        options = self.checker.options
        index, total = options.shard or (1, 1)
        self._seeded = True
        self._include_baseline()
        if not self.checker.vocabulary.ops or not self.checker.vocabulary.dtypes:
            return
        if options.time is not None:
            self._deadline = monotonic() + options.time
            self.through(self._steered(count(index - 1, total)))
            return
        everything = range(options.examples)
        size = min(ceil(options.examples / _LEAST_BLOCKS), _LARGEST_BLOCK)
        source = Seeded(options.seed, self.checker.vocabulary)
        starts = everything[::size][index - 1 :: total]
        self.through(Block(source, everything[start : start + size]) for start in starts)

    def _include_baseline(self) -> None:
        """List every entry in the result, whether or not the search meets it again."""
        self._entries = [status for status, _, _ in self.checker.known.replayed.values()]
        for finding in self._excused.values():
            self._record(finding)

    def through(self, blocks: Iterable[Block]) -> None:
        self._in_parallel(self._explore, iter(blocks))
        confirmed: set[Cause] = set(self._excused)
        # One that proves flaky no longer hides those that were folded into it.
        while due := [f.cause for f in self.findings() if f.cause not in confirmed]:
            confirmed.update(due)
            self._in_parallel(self._confirm, iter(due))

    def findings(self) -> list[Finding]:
        with self._lock:
            return fold(replace(f, count=self._counts[c]) for c, f in self._found.items())

    def progress(self) -> Progress:
        failing = sum(finding.fails for finding in self.findings())
        with self._lock:
            steps = sum(op.compared for op in self._tally.by_op().values())
        seconds = monotonic() - self._started
        return Progress(self.checker.profile.name, seconds, self._programs, steps, failing)

    def result(self) -> TargetRun:
        """The record of what has been found."""
        options = self.checker.options
        return replace(
            self.checker.profile.empty_run(),
            programs=self._programs,
            unreduced=self._unreduced,
            ops=self._tally.by_op(),
            asked_ops=options.asked_ops,
            findings=self.checker.pool.write_up(self.findings()),
            baseline=self._entries,
            seeds=(options.seed,) if self._seeded else (),
            shards=(options.shard,) if options.shard else (),
            seconds=monotonic() - self._started,
        )

    def _steered(self, numbers: Iterator[int]) -> Iterator[Block]:
        """Three blocks in four use a quieter vocabulary. Every other one may be guided."""
        checker, profile = self.checker, self.checker.profile
        for turn, number in enumerate(numbers):
            if self._out_of_time():
                return
            with self._lock:
                quiet = quieter(checker.vocabulary, profile, self._counts, self._tally.by_op())
            source = Seeded(checker.options.seed, quiet if turn % 4 else checker.vocabulary)
            guided = profile.has_guide and turn % 2 == 1
            size = max(profile.mode.block, profile.batch)
            indexes = range(number * _LARGEST_BLOCK, (number + 1) * _LARGEST_BLOCK)
            yield Block(source, indexes[: _GUIDED_BLOCK if guided else size], guided)

    def _explore(self, block: Block) -> None:
        source, indexes, guided = block
        # A counted search learns afresh in each block, so that jobs and shards change nothing.
        met = self._found if self._deadline else {}
        while indexes and not self._out_of_time():
            screened = self.checker.pool.screen(source, indexes, self._hanging, guided)
            indexes = indexes[screened.taken :] if screened.taken else range(0)
            for failure in sorted(screened.failures, key=lambda f: -f.divergence.severity):
                finding = self._reduce(failure, list(met))
                if finding and met is not self._found:
                    met[finding.cause] = finding
            with self._lock:
                self._programs += screened.programs
                self._tally.add(screened.tally)

    def _reduce(self, failure: Failure, met: list[Cause]) -> Finding | None:
        """Count a failure under its cause. Returns the finding if that cause is a new one."""
        kind = failure.divergence.kind
        known = [cause for cause in (*self._excused, *met) if cause.kind == kind]
        reduced: Finding | Cause | None
        if self._can_wait(kind):
            reduced = self.checker.pool.recognise(failure, known)
        else:
            started = monotonic()
            reduced = self.checker.pool.reduce(failure, self.checker.vocabulary, known)
            self._ration.spend(kind, monotonic() - started)
        if reduced is None:
            with self._lock:
                self._unreduced += 1
        elif isinstance(reduced, Cause):
            self._record(self._excused.get(reduced) or self._found[reduced])
        else:
            self._record(reduced)
        return reduced if isinstance(reduced, Finding) else None

    def _can_wait(self, kind: str) -> bool:
        """A failure is left unreduced only where that cannot turn the verdict into a pass."""
        if self._deadline is None or (self._ration.allows(kind) and not self._out_of_time()):
            return False
        failing = any(finding.fails for finding in list(self._found.values()))
        return failing or kind not in self.checker.profile.held_to

    def _record(self, finding: Finding) -> None:
        cause = finding.cause
        with self._lock:
            self._counts[cause] += 1
            earlier = self._found.setdefault(cause, finding)
            if earlier is not finding and earlier.status == finding.status:
                self._found[cause] = fold([earlier, finding])[0]
            if cause.kind == "hang":
                self._hanging |= {cause.op}

    def _confirm(self, cause: Cause) -> None:
        confirmed = self.checker.confirmer.confirm(self._found[cause])
        with self._lock:
            self._found[cause] = confirmed

    def _out_of_time(self) -> bool:
        return self._deadline is not None and monotonic() > self._deadline

    def _in_parallel(self, work: Callable[[T], None], items: Iterator[T]) -> None:
        """One thread for each job. They only wait on workers, so the GIL is no bar."""
        taking = threading.Lock()

        def drain() -> None:
            while True:
                with taking:
                    item = next(items, None)
                if item is None:
                    return
                work(item)

        jobs = self.checker.options.jobs
        with ThreadPoolExecutor(jobs) as pool:
            pending = {pool.submit(drain) for _ in range(jobs)}
            try:
                while pending:
                    done, pending = wait(pending, 0.25, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._watch(self)
            except BaseException:
                self.checker.close()
                raise
