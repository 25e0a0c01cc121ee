"""Where it can, a worker is a fork of a process that has imported torch and run nothing."""

import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import util
from typing import Any, NamedTuple

from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.harness.workers.folders import removing
from stridecheck.conformance.harness.workers.main_loop import environment, serve_oracle
from stridecheck.conformance.programs.oracles import channel
from stridecheck.conformance.targets.loading import bundled_modules
from stridecheck.strategies.calls.choice import target_in

_PRELOADED = (
    "torch",
    *(f"stridecheck.conformance.harness.workers.{name}" for name in ("main_loop", "screening")),
)
_LONGEST_FOLDER = 64  # bytes, since a socket's whole path may have about 100


class Server(NamedTuple):
    context: Any  # of `multiprocessing`
    scratch: str  # a folder that goes when we do
    oracle: Callable[[], str] | None = None  # starts eager's process if need be; gives its address


_lock = threading.Lock()
_server: Server | None = None


def fork_server(targets: Sequence[str] = (), calls: bool = False) -> Server:
    """The process's one server. If this call starts it, it imports `targets` for all workers."""
    global _server
    with _lock:
        # Each worker imports the main script again, and pytest's is slow to import.
        main = {"pytest"} & set(sys.modules)
        _server = _server or _start([*_PRELOADED, *main, *_modules_for(targets, calls)])
        return _server


def _modules_for(targets: Sequence[str], calls: bool) -> list[str]:
    """PyTorch's samples set flags of torch's as they load, so a user's calls must not meet them."""
    if not calls:
        return bundled_modules(targets)
    beneath = [target for name in targets if (target := target_in(name))]
    only_samples = len(beneath) == len(targets)
    return (
        ["stridecheck.conformance.calls.samples.subject", *bundled_modules(beneath)]
        if only_samples
        else []
    )


def _start(modules: list[str]) -> Server:
    folders = ExitStack()
    util.Finalize(None, folders.close, exitpriority=-200)  # after multiprocessing's own clean-up
    scratch = folders.enter_context(removing(tempfile.mkdtemp(prefix="stridecheck-")))
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return Server(multiprocessing.get_context("spawn"), scratch)
    from multiprocessing import forkserver, resource_tracker

    folders.enter_context(removing(_socket_folder()))
    forkserver.set_forkserver_preload(modules)
    saved = dict(os.environ)
    os.environ.update(environment(scratch), PYTHONSAFEPATH="1", PYTHONWARNINGS="ignore")
    try:
        for helper in (resource_tracker, forkserver):  # a stopped run needs them for its report
            with stopping.blocked():
                helper.ensure_running()
    finally:
        os.environ.clear()
        os.environ.update(saved)
    context = multiprocessing.get_context("forkserver")
    oracle = partial(_oracle, context, scratch)
    channel.reach_at(oracle)
    return Server(context, scratch, oracle)


def _socket_folder() -> str:
    """It is apart from the scratch folder, which the server will take for its temporary one."""
    usual = tempfile.gettempdir()
    tempfile.tempdir = usual if len(os.fsencode(usual)) <= _LONGEST_FOLDER else "/tmp"
    try:
        return util.get_temp_dir()
    finally:
        tempfile.tempdir = usual


def _oracle(context: Any, scratch: str) -> str:
    with _lock:
        return _started_oracle(context, scratch)


@cache
def _started_oracle(context: Any, scratch: str) -> str:
    listener, address = channel.listen()
    with listener:
        context.Process(target=serve_oracle, args=(listener, scratch), daemon=True).start()
    return address
