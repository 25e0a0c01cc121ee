"""Pages that tell when they are touched, on Linux. Repro scripts copy this class."""

import ctypes
import mmap
import signal
from collections.abc import Callable


class GuardPages:
    """The first touch of some pages is reported and opens them, so the kernel goes on."""

    SIGINFO = 4  # the flag that asks for a fault's address

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._shut: dict[tuple[int, range], Callable[[int], None]] = {}
        kind = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_size_t))
        self._handler = kind(lambda _, info: self._touched(info[2]))
        action = ctypes.c_size_t * 19  # a handler, a mask of 16 words, flags, and a restorer
        ours, self._usual = action(ctypes.cast(self._handler, ctypes.c_void_p).value or 0), action()
        ours[17] = self.SIGINFO
        self._libc.sigaction(signal.SIGSEGV, ours, self._usual)

    def shut(self, base: int, side: range, report: Callable[[int], None]) -> None:
        """The whole pages among these bytes, which are counted from `base`."""
        self._shut[base, side] = report
        self._protect(base, side, 0)

    def open(self, base: int, side: range) -> None:
        if self._shut.pop((base, side), None):
            self._protect(base, side, mmap.PROT_READ | mmap.PROT_WRITE)

    def close(self) -> None:
        self._libc.sigaction(signal.SIGSEGV, self._usual, None)

    def _touched(self, address: int) -> None:
        """Any other fault happens again, and then ends the process as usual."""
        for (base, side), report in [*self._shut.items()]:
            if address - base in side:
                report(address - base)
                return self.open(base, side)
        return self.close()

    def _protect(self, base: int, side: range, access: int) -> None:
        start = base + side.start + -(base + side.start) % mmap.PAGESIZE
        size = max(base + side.stop - start, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        self._libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(size), access)
