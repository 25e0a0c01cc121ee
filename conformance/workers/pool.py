"""One target's workers, and operations that outlive their deaths."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from types import TracebackType

from conformance.causes.finding import Finding
from conformance.compare.divergence import Divergence, Failure
from conformance.compare.tally import Tally
from conformance.reduce.reducer import Reducer
from conformance.sources.programs import Source
from conformance.workers import jobs
from conformance.workers.main_loop import Spec, follow_torch
from conformance.workers.process import Closed, Died, Worker
from conformance.workers.profile import profile_of
from conformance.writeup.finding import write_up
from reference_impl.program import Program
from reference_impl.program.trace import Traced
from reports import record
from reports.record import Cause
from strategies.vocabulary import Vocabulary

_CHECKS_FOR = {"hang": 40, "crash": 300}  # each may cost a timeout or a process


class Pool:
    def __init__(self, spec: Spec) -> None:
        self.name = spec.name
        self._spec = spec
        self._workers: set[Worker] = set()
        self._idle: dict[Spec, list[Worker]] = {}
        self._closed = False
        try:
            with self.worker() as worker:
                self.profile = worker.call(None, profile_of)
        except BaseException:
            self.close()
            raise
        follow_torch(self.profile.environment)  # programs are generated here too
        self._timeout = self.profile.timeout

    def __enter__(self) -> "Pool":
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
            earlier, culprit = jobs.Screened(0, 0, Tally(), []), indexes.start
        suspects = range(culprit, min(culprit + self.profile.batch, indexes.stop))
        if len(suspects) > 1:
            half = suspects[: len(suspects) // 2]
            return earlier if earlier.taken else self.screen(source, half, hanging, guided)
        [case] = source.cases(suspects, self.profile.mode)
        failures = [*earlier.failures, Failure(case.program, divergence)]
        return jobs.Screened(earlier.taken + 1, earlier.programs + 1, earlier.tally, failures)

    def recognise(self, failure: Failure, known: Sequence[Cause]) -> Cause | None:
        """The known cause that fits a failure as it stands. Nothing is run on the target."""
        program, divergence = failure
        mode = self.profile.mode
        own = mode.finding(mode.trace(program), divergence, self.profile.held_to).cause
        return next((cause for cause in known if cause.covers(own)), None)

    def reduce(
        self, failure: Failure, vocabulary: Vocabulary, known: Sequence[Cause]
    ) -> Finding | Cause:
        """In a worker if it survives. If not, from here, with a worker for each candidate."""
        kind = failure.divergence.kind
        with self.worker() as worker:
            if kind not in _CHECKS_FOR:
                try:
                    return worker.call(self._timeout, jobs.reduce, failure, vocabulary, known)
                except Died:
                    pass
            # Confirmation waits the full time, so reduction need not.
            patience = max(self._timeout / 4, min(self._timeout, 1.0))

            def check(cases: Sequence[Traced]) -> list[Divergence | None]:
                try:
                    return [worker.call(patience, jobs.diverges, cases[0].program)]
                except Died as died:
                    return [_divergence(died)]

            coarse = kind not in self.profile.held_to
            budget = _CHECKS_FOR.get(kind, Reducer.budget)
            reducer = Reducer(check, vocabulary, self.profile.mode, coarse, known, 1, budget)
            reduced, cause = reducer.reduce(failure)
            return cause if cause in known else worker.call(None, jobs.describe, reduced)

    def examine(
        self, program: Program, spec: Spec | None = None, fresh: bool = False
    ) -> tuple[Tally, Finding | None]:
        """Check one program as it stands."""
        with self.worker(spec, fresh) as worker:
            try:
                return worker.call(self._timeout, jobs.examine, program)
            except Died as died:
                return Tally(), worker.call(
                    None, jobs.describe, Failure(program, _divergence(died))
                )

    def write_up(self, findings: Sequence[Finding]) -> list[record.Finding]:
        """A script copies an adapter's variables, so this takes a process that has run nothing.

        It works on a closed pool too, since an interrupted run still has a report.
        """
        with closing(Worker(self._spec)) as worker:
            return [worker.call(None, write_up, finding) for finding in findings]


def _divergence(died: Died) -> Divergence:
    _, call, at = died.position
    return Divergence(died.kind, "process", "runs to the end", f"the process {died}", (), call, at)
