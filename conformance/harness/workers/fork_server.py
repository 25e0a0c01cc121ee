"""Where it can, a worker is a fork of a process that has imported torch and run nothing. No
module that it imports may start CUDA, which a fork cannot use."""

import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from multiprocessing import util
from typing import Any, NamedTuple

from stridecheck.conformance.harness.interface import Spec
from stridecheck.conformance.harness.workers import jobs, stopping
from stridecheck.conformance.harness.workers.folders import removing
from stridecheck.conformance.harness.workers.gpus import ASK_NVML
from stridecheck.conformance.harness.workers.main_loop import environment

_PRELOADED = (f"{__package__}.server_start", "torch", jobs.__name__)
FORKS = sys.platform not in ("darwin", "win32")  # macOS's own libraries may crash in a fork
_LONGEST_FOLDER = 64  # bytes, since a socket's whole path may have about 100


class Server(NamedTuple):
    context: Any  # of `multiprocessing`
    scratch: str  # a folder that goes when we do


_lock = threading.Lock()
_server: Server | None = None


def fork_server(specs: Sequence[Spec[Any]] = ()) -> Server:
    """The process's one server. If this call starts it, it imports what all of `specs` need."""
    global _server
    with _lock:
        # Each worker imports the main script again, and pytest's is slow to import.
        main = {"pytest"} & set(sys.modules)
        # A module may set flags of torch's, which another sort of subject must not meet.
        alike = len({*map(type, specs)}) == 1 and not any(s.settings.imports for s in specs)
        theirs = [module for spec in specs if alike for module in spec.modules()]
        _server = _server or _start([*_PRELOADED, *main, *theirs])
        return _server


def _start(modules: list[str]) -> Server:
    folders = ExitStack()
    util.Finalize(None, folders.close, exitpriority=-200)  # after multiprocessing's own clean-up
    scratch = folders.enter_context(removing(tempfile.mkdtemp(prefix="stridecheck-")))
    if not FORKS:
        return Server(multiprocessing.get_context("spawn"), scratch)
    from multiprocessing import forkserver, resource_tracker

    folders.enter_context(removing(_socket_folder()))
    forkserver.set_forkserver_preload(modules)
    saved = dict(os.environ)
    os.environ.update(environment(scratch), PYTHONSAFEPATH="1", PYTHONWARNINGS="ignore")
    os.environ[ASK_NVML] = "1"
    try:
        for helper in (resource_tracker, forkserver):  # a stopped run needs them for its report
            with stopping.blocked():
                helper.ensure_running()
    finally:
        os.environ.clear()
        os.environ.update(saved)
    return Server(multiprocessing.get_context("forkserver"), scratch)


def _socket_folder() -> str:
    """It is apart from the scratch folder, which the server will take for its temporary one."""
    usual = tempfile.gettempdir()
    tempfile.tempdir = usual if len(os.fsencode(usual)) <= _LONGEST_FOLDER else "/tmp"
    try:
        return util.get_temp_dir()
    finally:
        tempfile.tempdir = usual
