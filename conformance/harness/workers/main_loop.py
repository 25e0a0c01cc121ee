"""The inside of a worker process: load the target, then do jobs until the pipe closes."""

import errno
import gc
import multiprocessing
import os
import platform
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from multiprocessing.connection import Connection
from socket import socket
from typing import Any, NamedTuple

from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.programs.observe.driver import Driver, Unusable
from stridecheck.conformance.programs.oracles import channel
from stridecheck.conformance.refusal_words import is_out_of_memory
from stridecheck.conformance.targets.loading import Loaded, load
from stridecheck.reference_impl import versions
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.files import NO_ROOM
from stridecheck.reports.record import KINDS
from stridecheck.strategies.calls.choice import target_in

_MOST_GROWTH = 400 * 2**20  # bytes that a worker may leak before it is replaced
_ALLOCATIONS_PER_COLLECTION = 250_000
# glibc then fills new and freed memory, so that a read of it is wrong every time, not by chance.
_SPOILED = {"MALLOC_PERTURB_": "165"}
_NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}  # of a large case's threads, beside other workers
# Inductor would compile a probe for each vector instruction set, for ten seconds in each new cache.
_NO_PROBES = (
    {"TORCHINDUCTOR_VEC_ISA_OK": os.environ.get("TORCHINDUCTOR_VEC_ISA_OK", "1")}
    if platform.machine() == "x86_64"
    else {}
)


class Spec(NamedTuple):
    """How to load a target."""

    name: str
    imports: tuple[str, ...] = ()
    fail_on: str | None = None
    timeout: float | None = None
    calls: bool = False  # `name` is of a file of calls, or of PyTorch's samples on a target
    recordings: str | None = None  # or of a package, whose calls are in this folder
    whole: bool = False  # it gets each program as one function, as a compiler would


class InternalError(Exception):
    """Our own code failed in a worker. The message is its traceback."""


def environment(scratch: str) -> dict[str, str]:
    """One thread each, and every cache in a folder that goes when we do."""
    caches = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS")
    return (
        dict.fromkeys(caches, scratch)
        | dict.fromkeys(threads, "1")
        | _SPOILED
        | _NO_SPINNING
        | _NO_PROBES
    )


def serve_oracle(listener: socket, scratch: str) -> None:
    _isolate(scratch)
    channel.serve(listener)


def serve(spec: Spec, pipe: Connection, cells: Any, scratch: str, oracle: str | None) -> None:
    _isolate(scratch)
    threading.Thread(target=_follow_parent, daemon=True).start()
    channel.reach_at((lambda: oracle) if oracle else None)
    driver: Driver | None = None
    limit = None
    while True:
        result = None
        error: Exception | None = None
        try:
            if driver is None:
                driver = _driver(spec, Heartbeat(cells))
            else:
                job, args, kwargs = pipe.recv()
                result = job(driver, *args, **kwargs)
        except EOFError:
            return
        except BadInput as bad:
            error = BadInput(str(bad))
        except Unusable as unusable:
            error = unusable
        except Exception as fault:
            error = _explained(fault, spec)
        limit = limit or _peak_memory() + _MOST_GROWTH
        pipe.send((result, error, _peak_memory() > limit))


def _explained(fault: Exception, spec: Spec) -> Exception:
    """A machine that is too small is no bug of ours."""
    code = fault.errno if isinstance(fault, OSError) else None
    if (
        is_out_of_memory(fault)
        or code == errno.ENOMEM
        or type(fault).__name__ == "OutOfMemoryError"
    ):
        return BadInput(f"ran out of memory on {spec.name}; use fewer --jobs, or smaller tensors")
    if code and code in NO_ROOM:
        return BadInput(f"the temporary folder is full: {os.strerror(code)}")
    return InternalError(hide(traceback.format_exc()))


def _driver(spec: Spec, heartbeat: Heartbeat) -> Driver:
    # The drivers of calls are imported late, since the runner's process imports no torch.
    driver: Driver
    if not spec.calls:
        driver = Driver(_adjusted(load(spec.name, spec.imports), spec), heartbeat)
    elif spec.recordings:
        from stridecheck.conformance.calls.recording.subject import RecordedDriver

        eager = _adjusted(load("eager"), spec)
        driver = RecordedDriver(eager, spec.name, spec.recordings, spec.imports, heartbeat)
    elif target := target_in(spec.name):
        from stridecheck.conformance.calls.samples.subject import SampleDriver

        driver = SampleDriver(_adjusted(load(target, spec.imports), spec), heartbeat)
    else:
        from stridecheck.conformance.calls.files.subject import FileDriver

        driver = FileDriver(_adjusted(load("eager"), spec), spec.name, spec.imports, heartbeat)
    follow_torch(driver.environment())
    collect_garbage_seldom()
    skip_guard_timing()
    return driver


def _adjusted(loaded: Loaded, spec: Spec) -> Loaded:
    target = replace(loaded.target, timeout=spec.timeout or loaded.target.timeout)
    if spec.whole:
        target = replace(target, compile=lambda function: function)
    if spec.fail_on in KINDS:
        target = replace(target, not_promised=KINDS[KINDS.index(spec.fail_on) + 1 :])
    return loaded._replace(target=target)


def collect_garbage_seldom() -> None:
    """Programs make many short-lived objects and few cycles, and torch's modules never go."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def skip_guard_timing() -> None:
    """Dynamo flushes the processor's cache to time each compiled function's guards, only to log
    the figure. That is a sixth of a small program's compilation."""
    if guards := sys.modules.get("torch._dynamo.guards"):
        vars(guards)["profile_guard_manager"] = lambda *_: 0.0


def follow_torch(environment: Mapping[str, str]) -> None:
    """Model the torch that a target has loaded, or else the one that eager would load."""
    with suppress(metadata.PackageNotFoundError):
        versions.follow(environment.get("torch") or metadata.version("torch"))


def _isolate(scratch: str) -> None:
    """Out of reach of Ctrl-C, silent, and leaving no core file."""
    os.environ.update(environment(scratch))
    tempfile.tempdir = scratch
    warnings.simplefilter("ignore")
    if not os.environ.get("STRIDECHECK_SHOW_OUTPUT"):
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    if sys.platform != "win32":
        import resource

        os.setsid()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, stopping.SIGNALS)  # the server has them blocked
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _peak_memory() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
