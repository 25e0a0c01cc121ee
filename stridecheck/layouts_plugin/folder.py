"""A temporary folder that goes however pytest ends. It may hold secrets, and a gigabyte."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

# A signal handler would not do: it would keep a test that is stuck in C from being killed.
_WHEN_WE_ARE_GONE = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"


@contextmanager
def temporary_folder() -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="stridecheck-", ignore_cleanup_errors=True) as folder:
        remover = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WHEN_WE_ARE_GONE, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield folder
        finally:
            remover.kill()
            remover.communicate()
