"""One subject's workers, and operations that outlive their deaths."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import cycle, repeat
from math import inf
from typing import Any, Generic

from stridecheck.conformance.harness.findings import Divergence, E, Failure, Finding
from stridecheck.conformance.harness.interface import Profile, Spec
from stridecheck.conformance.harness.reduction import MOST_CHECKS, Goal, Reduction
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.harness.workers.main_loop import InternalError, follow_torch
from stridecheck.conformance.harness.workers.process import Closed, Died, Worker
from stridecheck.conformance.privacy import hide
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import record
from stridecheck.reports.finding_files import no_script
from stridecheck.reports.record import Cause

_CHECKS_FOR = {"hang": 40, "crash": 300}  # each may cost a timeout or a process


class Pool(Generic[E]):
    def __init__(self, spec: Spec[E]) -> None:
        self.spec = spec
        self.deadline = inf  # by the monotonic clock; a job that passes it raises OutOfTime
        self._workers: set[Worker] = set()
        self._idle: dict[tuple[Spec[E], bool], list[Worker]] = {}
        self._closed = False
        self._gpus: dict[object, Iterator[str]] = defaultdict(lambda: repeat(""))
        try:
            self.profile = self.wake()
        except BaseException:
            self.close()
            raise
        if gpus := self.profile.gpus:  # the first is taken
            self._gpus = defaultdict(lambda: cycle(gpus[1:] + gpus[:1]))
        follow_torch(self.profile.run.environment)  # examples are made here too

    def close(self) -> None:
        self._closed = True
        for worker in list(self._workers):
            worker.close()

    def rest(self) -> None:
        """End the processes. They start again when needed."""
        for worker in list(self._workers):
            worker.stop()

    def wake(self) -> Profile[E]:
        """Have a process load the subject, so that a timed search need not wait for that."""
        with self.worker() as worker:
            return worker.call(None, jobs.profile)

    @contextmanager
    def worker(
        self, spec: Spec[E] | None = None, fresh: bool = False, doomed: bool = False
    ) -> Iterator[Worker]:
        """A `fresh` one has run nothing, and its caches are empty. A `doomed` one is for examples
        that kill it, and never screens, so that it spoils no other's history."""
        spec = spec or self.spec
        idle = [] if fresh else self._idle.setdefault((spec, doomed), [])
        try:
            worker = idle.pop()
        except IndexError:
            worker = Worker(spec, own_caches=fresh, gpus=next(self._gpus[spec, fresh, doomed]))
            self._workers.add(worker)
        if self._closed:
            raise Closed
        worker.deadline = self.deadline
        yield worker
        idle.append(worker)
        if fresh:
            worker.close()
            self._workers.discard(worker)

    def describe(self, failure: Failure[E]) -> Finding[E]:
        """The finding for a failure as it stands. Nothing is run."""
        checker, held_to = self.profile.checker, self.profile.held_to
        return checker.finding(checker.prepare(failure.example), failure.divergence, held_to)

    def reduce(self, failure: Failure[E], goal: Goal) -> Finding[E] | Cause:
        """In a worker if it survives. If not, from here, with a worker for each candidate."""
        kind, (_, checker, timeout, held_to, *_) = failure.divergence.kind, self.profile
        if kind not in _CHECKS_FOR:
            with self.worker() as worker, suppress(Died):
                return worker.call(timeout, jobs.reduce, failure, goal)
        with self.worker(doomed=True) as worker:
            # Confirmation waits the full time, so reduction need not.
            patience = max(timeout / 4, min(timeout, 1.0))

            def check(cases: Sequence[Any]) -> list[Divergence | None]:
                try:
                    return [worker.call(patience, jobs.diverges, checker.example(cases[0]))]
                except Died as died:
                    return [died.divergence()]

            budget = _CHECKS_FOR.get(kind, MOST_CHECKS)
            return Reduction(checker, check, goal, held_to, budget=budget).run(failure)

    def examine(
        self, example: E, after: Sequence[E] = (), spec: Spec[E] | None = None, fresh: bool = False
    ) -> tuple[Tally, Finding[E] | None]:
        """Check one example as it stands, `after` running some others in the same process."""
        with self.worker(spec, fresh) as worker:
            try:
                return worker.call(self.profile.timeout, jobs.examine, example, after)
            except Died as died:
                located = not after or (died.position.example == 0 and self.profile.batch == 1)
                return Tally(), self.describe(Failure(example, died.divergence(located)))

    def write_up(self, findings: Sequence[Finding[E]]) -> list[record.Finding]:
        """A script copies an adapter's variables, so it takes a process that has run nothing.

        This works on a closed pool too, since a run that was stopped still has a report.
        """
        written = []
        with closing(Worker(self.spec, reporting=True)) as worker:
            for finding in findings:
                try:
                    written.append(worker.call(None, jobs.write_up, finding))
                except (BadInput, Died, InternalError, KeyboardInterrupt, OSError) as error:
                    why = "stridecheck could not write this script, so replay the case: "
                    script = no_script(hide(why + (str(error) or "stopped")))
                    written.append(self.profile.checker.write_up(finding, script))
        return written
