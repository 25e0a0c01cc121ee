"""Where it can, a worker is a fork of a process that has imported torch and run nothing."""

import atexit
import multiprocessing
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from conformance.loading.by_name import bundled_modules
from conformance.workers.main_loop import environment

_PRELOADED = ("torch", *(f"conformance.workers.{name}" for name in ("main_loop", "screening")))


class Server(NamedTuple):
    context: Any  # of `multiprocessing`
    scratch: str  # a folder that goes when we do


_lock = threading.Lock()
_server: Server | None = None


def fork_server(targets: Sequence[str] = ()) -> Server:
    """The process's one server. If this call starts it, it imports `targets` for all workers."""
    global _server
    with _lock:
        # Each worker imports the main script again, and pytest's is slow to import.
        main = {"pytest"} & set(sys.modules)
        _server = _server or _start([*_PRELOADED, *main, *bundled_modules(targets)])
        return _server


def _start(modules: list[str]) -> Server:
    scratch = tempfile.mkdtemp(prefix="stridecheck-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return Server(multiprocessing.get_context("spawn"), scratch)
    from multiprocessing import forkserver, util

    util.get_temp_dir()  # the server's socket must not be in the scratch folder
    forkserver.set_forkserver_preload(modules)
    saved = dict(os.environ)
    os.environ.update(environment(scratch), PYTHONSAFEPATH="1", PYTHONWARNINGS="ignore")
    try:
        forkserver.ensure_running()
    finally:
        os.environ.clear()
        os.environ.update(saved)
    return Server(multiprocessing.get_context("forkserver"), scratch)
