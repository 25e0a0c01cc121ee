"""A run has one fork server, which imports what its targets need. The tests take turns at four."""

from contextlib import contextmanager
from functools import cache
from multiprocessing import forkserver
from unittest.mock import patch

from stridecheck.conformance.harness.workers import fork_server
from stridecheck.conformance.harness.workers.fork_server import _start

OURS = "stridecheck.conformance"
PLAIN = (
    *(f"{OURS}.harness.workers.server_start", "pytest", "torch", "stridecheck.cli"),
    *(f"{OURS}.programs.spec", f"{OURS}.calls.files.subject", f"{OURS}.targets.builtin.eager"),
)
COMPILERS = (*PLAIN, f"{OURS}.targets.builtin.inductor")
REPORTS = (*COMPILERS, f"{OURS}.replay.jobs")
SAMPLES = (*PLAIN, f"{OURS}.calls.samples.subject")


@cache
def _server(modules):
    """It starts when it is first asked for, as a run's does."""
    theirs = forkserver.ForkServer()
    names = ("ensure_running", "set_forkserver_preload", "connect_to_new_process")
    return {name: getattr(theirs, name) for name in names}, cache(lambda: _start([*modules]))


@contextmanager
def serving(modules):
    functions, started = _server(modules)
    with (
        patch.multiple(forkserver, **functions),
        patch.multiple(fork_server, _server=None, _start=lambda _: started()),
    ):
        yield
