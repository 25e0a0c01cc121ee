"""Search one target: screen blocks of programs, reduce what fails, and confirm what is found."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from copy import deepcopy
from dataclasses import replace
from itertools import count
from math import ceil
from time import monotonic
from typing import NamedTuple, TypeVar

from conformance.reduce import Failure
from conformance.running.bench import Bench
from conformance.running.sources import Seeded, Source
from conformance.running.steering import Ration, quieter
from reports.merge import add_run, fold
from reports.record import Cause, Finding, TargetRun

T = TypeVar("T")

_LEAST_BLOCKS = 16  # so that a small run can still be shared out
_LARGEST_BLOCK = 1000
_STEPWISE_BLOCK = 200
_WHOLE_BLOCK = 32
_GUIDED_BLOCK = 250


class Block(NamedTuple):
    source: Source
    indexes: range
    guided: bool = False  # only what diverges on the stand-in is run on the target


class Search:
    def __init__(self, bench: Bench, watch: Callable[["Search"], None] = lambda _: None) -> None:
        """`watch` is called a few times a second."""
        self.bench = bench
        self._watch = watch
        self._run = deepcopy(bench.profile.blank)
        self._found: dict[Cause, Finding] = {}
        self._counts: Counter[Cause] = Counter()
        self._hanging: frozenset[str] = frozenset()
        self._lock = threading.Lock()
        self._started = monotonic()
        self._ration = Ration(bench.options.jobs)
        self._deadline: float | None = None
        self._excused = {known.cause: known for _, known in bench.baseline.values() if known}

    def seeded(self) -> None:
        """The search that the options ask for."""
        options = self.bench.options
        index, total = options.shard or (1, 1)
        self._run.seeds = (options.seed,)
        self._run.shards = (options.shard,) if options.shard else ()
        self._include_baseline()
        if not self.bench.vocabulary.ops or not self.bench.vocabulary.dtypes:
            return
        if options.time is not None:
            self._deadline = monotonic() + options.time
            self.through(self._steered(count(index - 1, total)))
            return
        everything = range(options.examples)
        size = min(ceil(options.examples / _LEAST_BLOCKS), _LARGEST_BLOCK)
        source = Seeded(options.seed, self.bench.vocabulary)
        starts = everything[::size][index - 1 :: total]
        self.through(Block(source, everything[start : start + size]) for start in starts)

    def _include_baseline(self) -> None:
        """List every entry in the result, whether or not the search meets it again."""
        self._run.baseline = [status for status, _ in self.bench.baseline.values()]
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

    def result(self) -> TargetRun:
        """What has been found so far."""
        findings = self.findings()
        with self._lock:
            run = deepcopy(self._run)
        return replace(run, findings=findings, seconds=monotonic() - self._started)

    def _steered(self, numbers: Iterator[int]) -> Iterator[Block]:
        """Three blocks in four use a quieter vocabulary. Every other one may be guided."""
        bench, profile = self.bench, self.bench.profile
        for turn, number in enumerate(numbers):
            if self._out_of_time():
                return
            with self._lock:
                quiet = quieter(bench.vocabulary, profile, self._counts, self._run.ops)
            source = Seeded(bench.options.seed, quiet if turn % 4 else bench.vocabulary)
            guided = profile.has_guide and turn % 2 == 1
            size = max(_WHOLE_BLOCK, profile.batch) if profile.whole else _STEPWISE_BLOCK
            indexes = range(number * _LARGEST_BLOCK, (number + 1) * _LARGEST_BLOCK)
            yield Block(source, indexes[: _GUIDED_BLOCK if guided else size], guided)

    def _explore(self, block: Block) -> None:
        source, indexes, guided = block
        # A counted search learns afresh in each block, so that jobs and shards change nothing.
        met = self._found if self._deadline else {}
        while indexes and not self._out_of_time():
            screened = self.bench.screen(source, indexes, self._hanging, guided)
            indexes = indexes[screened.taken :] if screened.taken else range(0)
            for failure in sorted(screened.failures, key=lambda f: -f.divergence.severity):
                finding = self._reduce(failure, list(met))
                if finding and met is not self._found:
                    met[finding.cause] = finding
            with self._lock:
                add_run(self._run, TargetRun("", programs=screened.programs, ops=screened.ops))

    def _reduce(self, failure: Failure, met: list[Cause]) -> Finding | None:
        """Count a failure under its cause. Returns the finding if that cause is a new one."""
        kind = failure.divergence.kind
        known = [cause for cause in (*self._excused, *met) if cause.kind == kind]
        reduced: Finding | Cause | None
        if self._can_wait(kind):
            reduced = self.bench.recognise(failure, known)
        else:
            started = monotonic()
            reduced = self.bench.reduce(failure, known)
            self._ration.spend(kind, monotonic() - started)
        if reduced is None:
            with self._lock:
                self._run.unreduced += 1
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
        return failing or kind not in self.bench.profile.held_to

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
        confirmed = self.bench.confirm(self._found[cause])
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

        jobs = self.bench.options.jobs
        with ThreadPoolExecutor(jobs) as pool:
            pending = {pool.submit(drain) for _ in range(jobs)}
            try:
                while pending:
                    done, pending = wait(pending, 0.25, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
                    self._watch(self)
            except BaseException:
                self.bench.close()
                raise
