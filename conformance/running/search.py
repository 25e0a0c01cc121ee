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

from conformance.causes import PLAIN_OPS
from conformance.reduce import Failure
from conformance.running.bench import Bench
from conformance.running.sources import Seeded, Source
from reports.merge import add_run, fold
from reports.record import Cause, Finding, TargetRun
from strategies.vocabulary import Vocabulary

T = TypeVar("T")

_LEAST_BLOCKS = 16  # so that a small run can still be shared out
_LARGEST_BLOCK = 1000
_TIMED_BLOCK = 64
_NOISY = 5  # failing programs, from which an op is mostly left out of a timed search


class Block(NamedTuple):
    source: Source
    indexes: range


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
        """Three blocks in four leave out the ops that keep failing or being declined."""
        size = max(_TIMED_BLOCK // (4 if self.bench.profile.whole else 1), self.bench.profile.batch)
        for turn, number in enumerate(numbers):
            if self._out_of_time():
                return
            vocabulary = self._quiet_vocabulary() if turn % 4 else self.bench.vocabulary
            source = Seeded(self.bench.options.seed, vocabulary)
            yield Block(source, range(number * size, (number + 1) * size))

    def _quiet_vocabulary(self) -> Vocabulary:
        blamed: Counter[str] = Counter()
        with self._lock:
            for cause, failures in self._counts.items():
                # Reduction turns every write into the plainest, which is not thereby at fault.
                plain = self.bench.profile.whole and cause.op in PLAIN_OPS
                blamed[cause.op] += failures * (
                    cause.kind in self.bench.profile.held_to and not plain
                )
            declined = {
                op for op, t in self._run.ops.items() if t.unsupported > t.compared + _NOISY
            }
        vocabulary = self.bench.vocabulary
        noisy = {
            op
            for op, failures in blamed.most_common(len(vocabulary.ops) // 8)
            if failures >= _NOISY
        }
        quiet = tuple(op for op in vocabulary.ops if op not in noisy | declined)
        return replace(vocabulary, ops=quiet or vocabulary.ops)

    def _explore(self, block: Block) -> None:
        source, indexes = block
        # A counted search learns afresh in each block, so that jobs and shards change nothing.
        met = self._found if self._deadline else {}
        while indexes and not self._out_of_time():
            screened = self.bench.screen(source, indexes, self._hanging)
            indexes = indexes[screened.programs :] if screened.programs else range(0)
            for failure in screened.failures:
                finding = self._reduce(failure, list(met))
                if finding and met is not self._found:
                    met[finding.cause] = finding
            with self._lock:
                add_run(self._run, TargetRun("", programs=screened.programs, ops=screened.ops))

    def _reduce(self, failure: Failure, met: list[Cause]) -> Finding | None:
        known = [cause for cause in (*self._excused, *met) if cause.kind == failure.divergence.kind]
        reduced = self.bench.reduce(failure, known)
        if isinstance(reduced, Cause):
            self._record(self._excused.get(reduced) or self._found[reduced])
            return None
        self._record(reduced)
        return reduced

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
        self._found[cause] = self.bench.confirm(self._found[cause])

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
