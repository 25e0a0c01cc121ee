"""The inside of a worker process: load the subject, then do jobs until the pipe closes."""

import ctypes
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
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any

from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Spec, Subject, Unusable
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.harness.workers.gpus import ASK_NVML, is_on_a_gpu
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.refusal_words import is_out_of_gpu_memory, is_out_of_memory
from stridecheck.conformance.torch_internals.dynamo import skip_guard_timing
from stridecheck.reference_impl import versions
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.files import NO_ROOM
from stridecheck.reports.record import KINDS

_MOST_GROWTH = 400 * 2**20  # bytes that a worker may leak before it is replaced
_MOST_GROWTH_ON_A_GPU = 2**33  # where libraries and kernels are loaded as they are needed
TRITON_CACHE = "TRITON_CACHE_DIR"
_ALLOCATIONS_PER_COLLECTION = 250_000
# glibc then fills new and freed memory, so that a read of it is wrong every time, not by chance.
_PERTURB = "MALLOC_PERTURB_"
_M_PERTURB = -6  # the same setting, to `mallopt`
_NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}  # of a large case's threads, beside other workers
# Inductor would compile a probe for each vector instruction set, for ten seconds in each new cache.
_NO_PROBES = (
    {"TORCHINDUCTOR_VEC_ISA_OK": os.environ.get("TORCHINDUCTOR_VEC_ISA_OK", "1")}
    if platform.machine() == "x86_64"
    else {}
)


class InternalError(Exception):
    """Our own code failed in a worker. The message is its traceback."""


def environment(scratch: str) -> dict[str, str]:
    """One thread each, and caches in a folder that goes when we do. Triton keeps the user's."""
    caches = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR")
    threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS")
    return (
        dict.fromkeys(caches, scratch)
        | dict.fromkeys(threads, "1")
        | {_PERTURB: "165"}
        | _NO_SPINNING
        | _NO_PROBES
    )


def serve(
    spec: Spec[Any], pipe: Connection, cells: Any, scratch: str, variables: Mapping[str, str]
) -> None:
    isolate(scratch)
    os.environ.update(variables)
    os.environ.pop(ASK_NVML, None)  # NVML would count a GPU whose driver is too old to use
    threading.Thread(target=_follow_parent, daemon=True).start()
    subject: Subject[Any, Any] | None = None
    peaks: list[int] = []  # after loading, after the first job, and after the latest
    while True:
        result = None
        error: Exception | None = None
        try:
            if subject is None:
                subject = _load(spec, Heartbeat(cells))
            else:
                job, args, kwargs = pipe.recv()
                result = job(subject, *args, **kwargs)
        except EOFError:
            return
        except BadInput as bad:
            error = BadInput(str(bad))
        except Unusable as unusable:
            error = Unusable(str(unusable.args[0]))
        except Exception as fault:
            error = _explained(fault, spec)
        peaks = [*peaks[:2], _peak_memory()]
        # The first job's growth is no leak. A large call would otherwise begin anew for ever.
        most = _MOST_GROWTH_ON_A_GPU if is_on_a_gpu() else _MOST_GROWTH
        is_bloated = len(peaks) > 2 and peaks[2] - peaks[1] > max(most, peaks[1] - peaks[0])
        if is_on_a_gpu() and sys.platform == "linux" and os.environ.pop(_PERTURB, ""):
            ctypes.CDLL(None).mallopt(_M_PERTURB, 0)  # it cannot reach a GPU's memory, and is slow
        pipe.send((result, error, is_bloated or (subject and subject.is_spent)))


def _explained(fault: Exception, spec: Spec[Any]) -> Exception:
    """A machine that is too small is no bug of ours."""
    code = fault.errno if isinstance(fault, OSError) else None
    if is_out_of_memory(fault) or is_out_of_gpu_memory(fault) or code == errno.ENOMEM:
        return BadInput(f"ran out of memory on {spec.name}; use fewer --jobs, or smaller tensors")
    if code and code in NO_ROOM:
        return BadInput(f"the temporary folder is full: {os.strerror(code)}")
    return InternalError(hide(traceback.format_exc()))


def _load(spec: Spec[Any], heartbeat: Heartbeat) -> Subject[Any, Any]:
    subject, settings = spec.load(heartbeat), spec.settings
    subject.timeout = settings.timeout or subject.timeout
    if settings.fail_on in KINDS:
        subject.held_to = frozenset(KINDS[: KINDS.index(settings.fail_on) + 1])
    follow_torch(subject.empty_run().environment)
    collect_garbage_seldom()
    skip_guard_timing()
    return subject


def collect_garbage_seldom() -> None:
    """Examples make many short-lived objects and few cycles, and torch's modules never go."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


def follow_torch(environment: Mapping[str, str]) -> None:
    """Model the torch that a subject has loaded, or else the one that eager would load."""
    with suppress(metadata.PackageNotFoundError):
        versions.follow(environment.get("torch") or metadata.version("torch"))


def isolate(scratch: str) -> None:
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
