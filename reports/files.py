"""Writing a file so that a reader sees the old text or the new, never a part."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from stridecheck.reference_impl.errors import BadInput

__all__ = ["NO_ROOM", "holds", "write_atomically"]

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def write_atomically(path: str | Path, text: str) -> None:
    """Write UTF-8 text, making the folder if need be. Raises BadInput if that cannot be done."""
    path = Path(path)
    if os.path.exists(path) and not path.is_file():  # a device, say, which must not be replaced
        raise BadInput(f"cannot write {path}: it is not a file")
    draft = path.parent / f".stridecheck-{os.urandom(6).hex()}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_encoded(text))
        with suppress(OSError):  # there may be no file yet, or no modes on this file system
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def holds(path: Path, text: str) -> bool:
    """Whether the file is just what writing `text` would make it."""
    try:
        return path.is_file() and path.read_bytes() == _encoded(text)
    except OSError:
        return False


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # a target's message may hold lone surrogates
