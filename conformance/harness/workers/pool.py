"""One target's workers, and operations that outlive their deaths."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from math import inf
from types import TracebackType

from stridecheck.conformance.harness.findings import Divergence, Example, Failure
from stridecheck.conformance.harness.interface import Case
from stridecheck.conformance.harness.reduction import Goal, Reducer
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs, reducing
from stridecheck.conformance.harness.workers.main_loop import InternalError, Spec, follow_torch
from stridecheck.conformance.harness.workers.process import Closed, Died, Worker
from stridecheck.conformance.harness.workers.profile import profile_of
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.reduce.choice import reducer_for
from stridecheck.conformance.programs.writeup.choice import (
    write_up_with_script,
    write_up_without_script,
)
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import record
from stridecheck.reports.record import Cause

_CHECKS_FOR = {"hang": 40, "crash": 300}  # each may cost a timeout or a process


class Pool:
    def __init__(self, spec: Spec) -> None:
        self.name = spec.name
        self.deadline = inf  # by the monotonic clock; a job that passes it raises OutOfTime
        self._spec = spec
        self._workers: set[Worker] = set()
        self._idle: dict[tuple[Spec, bool], list[Worker]] = {}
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

    def wake(self) -> None:
        """Have a process load the target, so that a timed search need not wait for that."""
        with self.worker() as worker:
            worker.call(None, profile_of)

    @contextmanager
    def worker(
        self, spec: Spec | None = None, fresh: bool = False, doomed: bool = False
    ) -> Iterator[Worker]:
        """A `fresh` one has run nothing, and its caches are empty. A `doomed` one is for programs
        that kill it, and never screens, so that it spoils no other's history."""
        spec = spec or self._spec
        idle = [] if fresh else self._idle.setdefault((spec, doomed), [])
        try:
            worker = idle.pop()
        except IndexError:
            worker = Worker(spec, own_caches=fresh)
            self._workers.add(worker)
        if self._closed:
            raise Closed
        worker.deadline = self.deadline
        yield worker
        idle.append(worker)
        if fresh:
            worker.close()
            self._workers.discard(worker)

    def describe(self, failure: Failure) -> Finding:
        """The finding for a failure as it stands. Nothing is run on the target."""
        mode = self.profile.mode
        return mode.finding(mode.trace(failure.program), failure.divergence, self.profile.held_to)

    def reduce(self, failure: Failure, goal: Goal) -> Finding | Cause:
        """In a worker if it survives. If not, from here, with a worker for each candidate."""
        kind = failure.divergence.kind
        if kind not in _CHECKS_FOR:
            with self.worker() as worker, suppress(Died):
                return worker.call(self._timeout, reducing.reduce, failure, goal)
        with self.worker(doomed=True) as worker:
            # Confirmation waits the full time, so reduction need not.
            patience = max(self._timeout / 4, min(self._timeout, 1.0))

            def check(cases: Sequence[Case]) -> list[Divergence | None]:
                try:
                    return [worker.call(patience, jobs.diverges, cases[0].program)]
                except Died as died:
                    return [died.divergence]

            coarse = kind not in self.profile.held_to
            budget = _CHECKS_FOR.get(kind, Reducer.budget)
            mode = self.profile.mode
            reducer = reducer_for(mode)(check, goal, mode, coarse, 1, budget)
            reduced, cause = reducer.reduce(failure)
        return (
            cause
            if cause in goal.met
            else replace(self.describe(reduced), minimal=reducer.may_go_on)
        )

    def examine(
        self,
        program: Example,
        after: Sequence[Example] = (),
        spec: Spec | None = None,
        fresh: bool = False,
    ) -> tuple[Tally, Finding | None]:
        """Check one program as it stands, `after` running some others in the same process."""
        with self.worker(spec, fresh) as worker:
            try:
                return worker.call(self._timeout, jobs.examine, program, after)
            except Died as died:
                own = died.position.program == 0 and self.profile.batch == 1
                divergence = (
                    died.divergence if own or not after else died.divergence._replace(call=0, at=0)
                )
        return Tally(), self.describe(Failure(program, divergence))

    def write_up(self, findings: Sequence[Finding]) -> list[record.Finding]:
        """A script copies an adapter's variables, so it takes a process that has run nothing.

        This works on a closed pool too, since a run that was stopped still has a report.
        """
        written = []
        with closing(Worker(self._spec, reporting=True)) as worker:
            for finding in findings:
                try:
                    written.append(worker.call(None, write_up_with_script, finding))
                except (BadInput, Died, InternalError, KeyboardInterrupt, OSError) as error:
                    written.append(
                        write_up_without_script(self.name, self.profile.mode, finding, error)
                    )
        return written
