"""One target, as the runner sees it: its workers, and operations that outlive their deaths."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from types import TracebackType
from typing import NamedTuple

from conformance.baseline import Entry
from conformance.causes import cause_of
from conformance.checking import Divergence
from conformance.checking.cases import traced
from conformance.reduce import Failure, Reducer
from conformance.running import jobs
from conformance.running.options import Options
from conformance.running.serving import Spec, follow_torch
from conformance.running.sources import Source
from conformance.running.worker import Closed, Died, Worker
from reference_impl.program import Program
from reference_impl.program.stored import from_json
from reports.record import BaselineEntryStatus, Cause, Finding, OpTally
from strategies.generate import Generated

EAGER = Spec("eager")  # without the user's imports, which may have patched torch
_CHECKS_FOR = {"hang": 40, "crash": 300}  # each may cost a timeout or a process


class Replayed(NamedTuple):
    status: BaselineEntryStatus
    finding: Finding | None  # if it still stands


class Bench:
    def __init__(self, name: str, options: Options) -> None:
        self.name = name
        self.options = options
        self._spec = Spec(name, options.imports, options.fail_on, options.timeout)
        self._workers: set[Worker] = set()
        self._idle: dict[Spec, list[Worker]] = {}
        self._closed = False
        self._verdicts: dict[str, Finding] = {}
        try:
            with self.worker() as worker:
                self.profile = worker.call(None, jobs.profile)
        except BaseException:
            self.close()
            raise
        follow_torch(self.profile.blank.environment)  # programs are generated here too
        self.vocabulary = options.vocabulary.within(self.profile.vocabulary)
        self._timeout = self.profile.timeout

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        for worker in list(self._workers):
            worker.close()

    def rest(self) -> None:
        """End the processes. They start again when needed."""
        for worker in list(self._workers):
            worker.stop()

    @contextmanager
    def worker(self, spec: Spec | None = None, fresh: bool = False) -> Iterator[Worker]:
        spec = spec or self._spec
        idle = [] if fresh else self._idle.setdefault(spec, [])
        try:
            worker = idle.pop()
        except IndexError:
            worker = Worker(spec)
            self._workers.add(worker)
        if self._closed:
            raise Closed
        yield worker
        idle.append(worker)
        if fresh:
            worker.close()
            self._workers.discard(worker)

    def screen(
        self, source: Source, indexes: range, hanging: frozenset[str], guided: bool = False
    ) -> jobs.Screened:
        """Check the first programs of `indexes`. One that kills the worker is a failure."""
        with self.worker() as worker:
            try:
                return worker.call(self._timeout, jobs.screen, source, indexes, hanging, guided)
            except Died as died:
                culprit, divergence = died.position[0], _divergence(died)
        if indexes.start < culprit < indexes.stop:  # the counts of those before it died too
            earlier = self.screen(source, range(indexes.start, culprit), hanging, guided)
            if earlier.taken < culprit - indexes.start:
                return earlier
        else:
            earlier, culprit = jobs.Screened(0, 0, {}, []), indexes.start
        suspects = range(culprit, min(culprit + self.profile.batch, indexes.stop))
        if len(suspects) > 1:
            half = suspects[: len(suspects) // 2]
            return earlier if earlier.taken else self.screen(source, half, hanging, guided)
        [case] = source.cases(suspects, self.profile.whole)
        failures = [*earlier.failures, Failure(case.program, divergence)]
        return jobs.Screened(earlier.taken + 1, earlier.programs + 1, earlier.ops, failures)

    def recognise(self, failure: Failure, known: Sequence[Cause]) -> Cause | None:
        """The known cause that fits a failure as it stands. Nothing is run on the target."""
        program, divergence = failure
        whole, coarse = self.profile.whole, divergence.kind not in self.profile.held_to
        own = cause_of(traced(program, whole), divergence, whole, coarse)
        return next((cause for cause in known if cause.covers(own)), None)

    def reduce(self, failure: Failure, known: Sequence[Cause]) -> Finding | Cause:
        """In a worker if it survives. If not, from here, with a worker for each candidate."""
        kind = failure.divergence.kind
        with self.worker() as worker:
            if kind not in _CHECKS_FOR:
                try:
                    return worker.call(self._timeout, jobs.reduce, failure, self.vocabulary, known)
                except Died:
                    pass
            # Confirmation waits the full time, so reduction need not.
            patience = max(self._timeout / 4, min(self._timeout, 1.0))

            def check(cases: Sequence[Generated]) -> list[Divergence | None]:
                try:
                    return [worker.call(patience, jobs.diverges, cases[0].program)]
                except Died as died:
                    return [_divergence(died)]

            coarse = kind not in self.profile.held_to
            budget = _CHECKS_FOR.get(kind, Reducer.budget)
            reducer = Reducer(check, self.vocabulary, self.profile.whole, coarse, known, 1, budget)
            reduced, cause = reducer.reduce(failure)
            return cause if cause in known else worker.call(None, jobs.describe, reduced)

    def examine(
        self, program: Program, spec: Spec | None = None, fresh: bool = False
    ) -> tuple[dict[str, OpTally], Finding | None]:
        """Check one program as it stands."""
        with self.worker(spec, fresh) as worker:
            try:
                return worker.call(self._timeout, jobs.examine, program)
            except Died as died:
                return {}, worker.call(None, jobs.describe, Failure(program, _divergence(died)))

    def blame(self, finding: Finding) -> Finding:
        """If eager disagrees with the reference on the same program, the reference is at fault."""
        if self.name != "eager" and self.examine(from_json(finding.program), EAGER)[1]:
            return replace(finding, status="reference")
        return finding

    def confirm(self, finding: Finding) -> Finding:
        """Run the finding's program alone, in a process that has run nothing else."""
        if finding.source not in self._verdicts:
            _, again = self.examine(from_json(finding.program), fresh=True)
            repeats = again is not None and again.cause.kind == finding.cause.kind
            verdict = self.blame(again) if again and repeats else replace(finding, status="flaky")
            self._verdicts[finding.source] = verdict
        return replace(self._verdicts[finding.source], cause=finding.cause, count=finding.count)

    @cached_property
    def baseline(self) -> dict[str, Replayed]:
        """Each entry's case is run again. Only one that still fails as it did excuses anything."""
        return {e.id: self._replay(e) for e in self.options.baseline.entries_for(self.name)}

    def _replay(self, entry: Entry) -> Replayed:
        ops, finding = self.examine(entry.program())
        if finding and (finding.cause.kind, finding.cause.symptom) == (entry.kind, entry.symptom):
            known = replace(finding, status="known", note=entry.note, link=entry.link)
            return Replayed(BaselineEntryStatus(entry.id, "stands", entry.note), known)
        skipped = any(t.unsupported or t.not_checked or t.unspecified for t in ops.values())
        return Replayed(
            BaselineEntryStatus(entry.id, "not checked" if skipped else "fixed", entry.note), None
        )


def _divergence(died: Died) -> Divergence:
    _, call, at = died.position
    return Divergence(died.kind, "process", "runs to the end", f"the process {died}", (), call, at)
