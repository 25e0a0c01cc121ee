"""Run the real command, and account for every process that it starts. This needs Linux."""

import compileall
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

STRIDECHECK = (sys.executable, "-m", "stridecheck")
_AS_FIRST_RELEASED = (sys.executable, "-c", "from stridecheck_shim import main; main()")
SEED = 1
_PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float  # seconds, of all the processes
    peaks: list[float]  # the most MiB that each process held, in the order of their starts


@contextmanager
def checkout(commit: str) -> Iterator[str]:
    """A past release, compiled as an installed one is. This needs git."""
    with tempfile.TemporaryDirectory() as tree:
        archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[2])
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        compileall.compile_dir(tree, quiet=2)
        yield tree


def importing(tree: str) -> dict[str, str]:
    """The environment in which a `checkout` stands in for this one."""
    path = filter(None, [tree, os.environ.get("PYTHONPATH")])
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def timed(*command: str, tree: str = "", folder: str = "") -> Cost:
    """A process of its own keeps the accounts, so that they hold nothing else."""
    words, place = [sys.executable, "-P", __file__, *command], folder or tree or None
    return Cost(*json.loads(subprocess.check_output(words, env=importing(tree), cwd=place)))


def stridecheck(*arguments: str, tree: str = "") -> Cost:
    is_first = Path(tree, "stridecheck_shim.py").exists()
    return timed(*(_AS_FIRST_RELEASED if is_first else STRIDECHECK), *arguments, tree=tree)


def run(*options: str, tree: str = "") -> tuple[dict[str, Any], Cost]:
    """The record of a run on one target, and what it costs."""
    with tempfile.TemporaryDirectory() as out:
        cost = stridecheck("run", *options, f"--seed={SEED}", f"--out={out}", tree=tree)
        [record] = json.loads(Path(out, "report.json").read_text())["targets"]
    return record, cost


def search(examples: int, jobs: int = 1) -> tuple[int, Cost]:
    """The steps that a run on eager compares, and what it costs."""
    record, cost = run("--target=eager", f"--examples={examples}", f"--jobs={jobs}")
    return record["steps"], cost


def _account(*command: str) -> Cost:
    # The workers' fork server outlives the command. Adopting it brings their CPU time to us.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("cannot adopt the command's processes, so their CPU time would be missed")
    peaks: dict[int, float] = {}
    threading.Thread(target=_watch, args=(peaks,), daemon=True).start()
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    wall = time.perf_counter() - start
    with suppress(ChildProcessError):
        while True:
            os.wait()
    if done.returncode not in (0, 1) and "Report:" not in done.stdout:  # any verdict will do
        sys.exit(f"the command exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(wall, usage.ru_utime + usage.ru_stime, list(peaks.values()))


def _watch(peaks: dict[int, float]) -> None:
    while True:
        time.sleep(0.1)
        with suppress(OSError, IndexError):  # a process has just ended
            for pid in _descendants(os.getpid()):
                status = Path(f"/proc/{pid}/status").read_text()
                peaks[pid] = int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _descendants(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return [*children, *(other for child in children for other in _descendants(child))]


if __name__ == "__main__":
    print(json.dumps(_account(*sys.argv[1:])))
