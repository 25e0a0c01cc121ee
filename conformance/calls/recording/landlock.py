"""Have Linux refuse writes, by native code and by child processes too. See `man 7 landlock`."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446  # the same on every processor
_GET_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITE, _REMOVE_MAKE_OR_MOVE, _TRUNCATE = 0x2, 0x3FF0, 0x4000


def write_only_beneath(folders: Iterable[str]) -> bool:
    """For good, in this thread and all that it starts. Returns whether the kernel can do it."""
    if sys.platform != "linux":
        return False
    libc = ctypes.CDLL(None)

    def call(*arguments: int | bytes) -> int:
        return int(
            libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
        )

    # The first version forbids every move between folders, which compilers' caches need.
    if (version := call(_CREATE, 0, 0, _GET_VERSION)) < 2:
        return False
    rights = _WRITE | _REMOVE_MAKE_OR_MOVE | _TRUNCATE * (version > 2)
    rules = call(_CREATE, struct.pack("=Q", rights), 8, 0)
    for folder in filter(os.path.isdir, folders):
        opened = os.open(folder, os.O_PATH)
        call(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, opened), 0)
        os.close(opened)
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    restricted = call(_RESTRICT, rules, 0) == 0
    os.close(rules)
    return restricted
