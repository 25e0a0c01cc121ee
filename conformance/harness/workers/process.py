"""A process that holds one subject, so that a crash or a hang costs only that process."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar

from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.heartbeat import Heartbeat, Position
from stridecheck.conformance.harness.interface import Spec, Unusable
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.conformance.harness.workers.gpus import VISIBLE
from stridecheck.conformance.harness.workers.main_loop import TRITON_CACHE, serve
from stridecheck.reference_impl.errors import BadInput

P = ParamSpec("P")
T = TypeVar("T")


class Died(Exception):
    def __init__(self, kind: str, how: str, position: Position) -> None:
        super().__init__(how)
        self.kind = kind
        self.position = position

    def divergence(self, located: bool = True) -> Divergence:
        """It is not `located` if the heartbeat may be of another example."""
        place = self.position[1:3] if located else (0, 0)
        return Divergence(
            self.kind, "process", "runs to the end", f"the process {self}", (), *place
        )


class OutOfTime(Exception):
    """The run's time ended while the worker was at a job."""

    def __init__(self, busy_for: float = 0.0) -> None:
        self.busy_for = busy_for  # in the one step or call that was under way


class Closed(Exception):
    """The worker was closed by another thread."""


class Worker:
    """Starts when first called, and again after each death."""

    def __init__(
        self, spec: Spec[Any], own_caches: bool = False, reporting: bool = False, gpus: str = ""
    ) -> None:
        """With `own_caches`, nothing that another process compiled is served to this one. One that
        is `reporting` goes on when the run is asked to stop. It sees the `gpus` in that order."""
        self._reporting = reporting
        self._variables = {VISIBLE: gpus} if gpus else {}
        self.deadline = inf  # by the monotonic clock
        self.history: tuple[Block[Any], ...] = ()  # what its present process has screened
        self._spec = spec
        self._own_caches = own_caches
        self._caches: str | None = None
        self._process: Any = None
        self._closed = False
        self._lock = threading.Lock()

    def call(
        self,
        timeout: float | None,
        job: Callable[Concatenate[Any, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Do a job. `timeout` limits each stretch that is spent in the subject, not the job."""
        if monotonic() > self.deadline:
            raise OutOfTime
        stopping.raise_if_asked(self._reporting)
        try:
            if self._process is None:
                self._start()
            with suppress(OSError):  # if it has died, receiving says how
                self._pipe.send((job, args, kwargs))
            result: T = self._receive(timeout)
        except Exception:
            if self._closed:
                raise Closed from None
            raise
        return result

    @property
    def running(self) -> bool:
        return self._process is not None

    def close(self) -> None:
        self._closed = True
        self.stop()

    def stop(self) -> int | None:
        """End the process and whatever it started, such as a compiler. Returns its exit code."""
        with self._lock:
            process, self._process = self._process, None
        self.history = ()
        if process is None:
            return None
        with suppress(OSError, AttributeError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        if self._caches:
            shutil.rmtree(self._caches, ignore_errors=True)
        code: int | None = process.exitcode
        return code

    def _start(self) -> None:
        context, scratch = fork_server([self._spec])
        if self._own_caches:
            scratch = self._caches = tempfile.mkdtemp(dir=scratch)
            self._variables[TRITON_CACHE] = scratch
        cells = context.RawArray("d", Heartbeat.SIZE)
        self._heartbeat = Heartbeat(cells)
        self._pipe, theirs = context.Pipe()
        process = context.Process(
            target=serve, args=(self._spec.for_a_worker(), theirs, cells, scratch, self._variables)
        )
        with self._lock:
            if self._closed:
                raise Closed
            process.start()
            self._process = process
        theirs.close()
        try:
            self._receive(None)
        except Died as died:
            raise BadInput(f"{self._spec.name} {died} while it was loading") from None

    def _receive(self, timeout: float | None) -> Any:
        process = self._process
        try:
            while not self._pipe.poll(0.1):
                stopping.raise_if_asked(self._reporting)
                if process is None or not process.is_alive():  # its child may hold the pipe open
                    raise EOFError
                if timeout and self._heartbeat.busy_for > timeout:
                    self.stop()
                    raise Died(
                        "hang", f"was still running after {timeout:g} s", self._heartbeat.position
                    )
                if monotonic() > self.deadline:
                    busy_for = self._heartbeat.busy_for
                    self.stop()
                    raise OutOfTime(busy_for)
            result, error, is_spent = self._pipe.recv()
        except (EOFError, OSError):
            if process:
                process.join(1)
            raise Died("crash", _how_it_ended(self.stop()), self._heartbeat.position) from None
        if is_spent or error:
            self.stop()
        if isinstance(error, Unusable):
            raise Died("crash", str(error), self._heartbeat.position)
        if error:
            raise error
        return result


def _how_it_ended(code: int | None) -> str:
    if code is not None and -code in list(signal.Signals):
        return f"was killed by {signal.Signals(-code).name}"
    return f"exited with status {code}"
