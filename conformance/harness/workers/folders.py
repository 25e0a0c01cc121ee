"""Temporary folders that go however this process ends. They may hold secrets, and gigabytes."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# A signal handler would not do: it cannot see SIGKILL, and it would keep a user's test that is
# stuck in C from being stopped.
_ONCE_WE_ARE_GONE = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


@contextmanager
def removing(folder: str) -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _ONCE_WE_ARE_GONE, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as remover:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            remover.kill()
