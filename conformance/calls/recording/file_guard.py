"""Nobody chose a recorded call to be run a hundred times, so its process may change no file.

The kernel enforces that where it can. Audit events add the reason, and guard other systems.
"""

import builtins
import errno
import io
import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from stridecheck.conformance import privacy
from stridecheck.conformance.calls.recording.landlock import write_only_beneath
from stridecheck.conformance.harness.workers.main_loop import TRITON_CACHE
from stridecheck.conformance.torch_internals.dynamo import INDUCTOR
from stridecheck.conformance.torch_internals.modes import OPENS_CHECKPOINT
from stridecheck.reports.gaps import Gap, Reason

_COMPILER_CACHES = (
    *("~/.cache/torch_extensions", "~/.cache/torch/kernels", "~/.cache/flashinfer"),
    *("~/.triton", "~/.nv", "~/.cupy"),
)
_COMPILERS = (INDUCTOR, "torch.utils.cpp_extension", "triton.")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MOST_COPIED = 2**26  # bytes
# For each event: which of its arguments are paths that it changes, and which names their folder.
_CHANGES: dict[str, tuple[slice, int | None]] = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "shutil.rmtree"), (slice(1), -1)),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime"), (slice(1), -1)),
    **dict.fromkeys(("open", "os.truncate", "os.setxattr", "os.removexattr"), (slice(1), None)),
    **dict.fromkeys(("os.rename", "os.link"), (slice(2), -1)),
    "os.symlink": (slice(1, 2), -1),
}
_UNSEEN = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "sqlite3.connect")
_SKIPPABLE = (
    *("remove", "unlink", "rmdir", "mkdir", "rename", "replace"),
    *("link", "symlink", "chmod", "utime"),
)


class Refused(PermissionError):
    is_setup = False
    needs_contents = False


class FileGuard:
    """There is no way back. While a module is being imported, which the tests have done already,
    its changes are dropped. At any other time they fail."""

    def __init__(self) -> None:
        self.refused: list[Gap] = []  # why, each time, even if the error was then caught
        self._folders = [tempfile.gettempdir(), *map(os.path.expanduser, _COMPILER_CACHES)]
        self._folders.append(triton_cache())
        self._folders = [*map(os.path.realpath, self._folders), "/dev", "/proc"]
        self.is_enforced = write_only_beneath(self._folders)
        sys.dont_write_bytecode = True
        for home in (builtins, io, os):
            vars(home)["open"] = partial(_opening, home.open)
        for home, name in [(shutil, "rmtree"), *((os, name) for name in _SKIPPABLE)]:
            vars(home)[name] = partial(_skipping, getattr(home, name))
        setattr(*OPENS_CHECKPOINT, partial(_opening, partial(_saving, getattr(*OPENS_CHECKPOINT))))
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _CHANGES and (event != "open" or args[2] & _WRITING):
            paths, folder = _CHANGES[event]
            # Such is each step of an `rmtree`, whose own event has been judged.
            in_open_folder = folder is not None and args[folder] not in (None, -1)
            for path in args[paths]:
                if not isinstance(path, int) and not in_open_folder:
                    self._judge(event, os.fsdecode(path), args)
        elif event in _UNSEEN and not self.is_enforced and not _is_within(*_COMPILERS):
            self.refused.append(Reason.UNGUARDED(event))
            raise Refused(errno.EACCES, str(self.refused[-1]))

    def _judge(self, event: str, path: str, args: tuple[Any, ...]) -> None:
        real = Path(os.path.realpath(path))
        folders = self._folders[:1] if real.is_relative_to("/dev/shm") else self._folders
        if any(map(real.is_relative_to, folders)):
            return
        error = Refused(errno.EACCES, "it writes to a file", path)
        error.is_setup = _is_within("importlib._bootstrap", "torch.utils.cpp_extension")
        error.needs_contents = event == "open" and args[2] & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR
        if error.is_setup:
            raise error
        if not (event == "os.mkdir" and real.is_dir()):  # which will fail by itself
            self.refused.append(Reason.WRITES_A_FILE(privacy.hide(path)))
            raise error


def triton_cache() -> str:
    """The user's, unless there is none."""
    usual = os.path.join(os.environ.get("TRITON_HOME", Path.home()), ".triton", "cache")
    return next(filter(os.path.isdir, [os.environ.get(TRITON_CACHE, usual), tempfile.gettempdir()]))


def _is_within(*modules: str) -> bool:
    names = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(str(name).startswith(modules) for name in names)


def _opening(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A log, say, that a module opens when it is imported goes to the temporary folder."""
    try:
        return real(*args, **kwargs)
    except Refused as error:
        path = Path(error.filename)
        copies = error.needs_contents and path.is_file()
        if not (error.is_setup and args) or (copies and path.stat().st_size > _MOST_COPIED):
            raise
    stand_in = os.path.join(tempfile.mkdtemp(), path.name)
    return real(shutil.copyfile(path, stand_in) if copies else stand_in, *args[1:], **kwargs)


def _skipping(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return real(*args, **kwargs)
    except Refused as error:
        if not error.is_setup:
            raise


def _saving(real: Callable[..., Any], file: Any) -> Any:
    """`torch.save` opens its file in C++, which raises no event."""
    if isinstance(file, str | os.PathLike):
        sys.audit("open", file, "w", os.O_WRONLY)
    return real(file)
