"""Run Python in a fork of the workers' server, which has imported torch already."""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import stridecheck
from stridecheck.conformance.harness.workers.fork_server import fork_server
from tests import servers

PATH = [folder for folder in sys.path if folder.startswith((sys.prefix, sys.base_prefix))]
PATH.append(str(Path(stridecheck.__file__).parents[1]))


def python(*words, ours=True, safe_path=False):
    """As `python -m MODULE ...` or `python SCRIPT ...`. Unless `ours`, stridecheck is not there."""
    words = [*map(str, words)]
    with tempfile.TemporaryDirectory() as folder, servers.serving(servers.PLAIN):
        out, err = Path(folder, "out"), Path(folder, "err")
        given = words, dict(os.environ), ours, safe_path, out, err
        process = fork_server().context.Process(target=_run, args=given)
        process.start()
        process.join()
        texts = (path.read_text(errors="replace") for path in (out, err))
        return subprocess.CompletedProcess(words, process.exitcode, *texts)


def script(path):
    return python(path, ours=False)


def _run(words, environment, ours, safe_path, out, err):
    for descriptor, path in enumerate((out, err), 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    gc.freeze()  # or each collection would copy the pages that hold torch
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    multiprocessing.current_process()._config.pop("tempdir")  # which it would remove at its end
    warnings.resetwarnings()
    warnings.simplefilter("ignore", DeprecationWarning)
    for name in [name for name in sys.modules if name.partition(".")[0] == "stridecheck"]:
        del sys.modules[name]
    if not ours:
        sys.modules["stridecheck"] = None
    is_module = words[0] == "-m"
    first = [os.path.abspath("" if is_module else os.path.dirname(words[0]))] * (not safe_path)
    sys.path[:] = [*first, *PATH]
    sys.argv = words[is_module:]
    if is_module:
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    try:
        runpy.run_path(words[0], run_name="__main__")
    except Exception:
        sys.excepthook(*sys.exc_info())  # as the interpreter does
        sys.exit(1)
