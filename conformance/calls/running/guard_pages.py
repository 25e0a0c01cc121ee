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
        self._shut: dict[range, Callable[[int], None]] = {}
        kind = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(ctypes.c_size_t))
        self._handler = kind(lambda _, info: self._touched(info[2]))
        action = ctypes.c_size_t * 19  # a handler, a mask of 16 words, flags, and a restorer
        ours, self._usual = action(ctypes.cast(self._handler, ctypes.c_void_p).value or 0), action()
        ours[17] = self.SIGINFO
        self._libc.sigaction(signal.SIGSEGV, ours, self._usual)

    def shut(self, addresses: range, report: Callable[[int], None]) -> None:
        """The whole pages among these."""
        self._shut[addresses] = report
        self._protect(addresses, 0)

    def open(self, addresses: range) -> None:
        self._protect(addresses, mmap.PROT_READ | mmap.PROT_WRITE)
        self._shut.pop(addresses, None)

    def close(self) -> None:
        self._libc.sigaction(signal.SIGSEGV, self._usual, None)

    def _touched(self, address: int) -> None:
        """Any other fault happens again, and then ends the process as usual."""
        for addresses, report in [*self._shut.items()]:
            if address in addresses:
                report(address)
                return self.open(addresses)
        return self.close()

    def _protect(self, addresses: range, access: int) -> None:
        start = addresses.start + -addresses.start % mmap.PAGESIZE
        size = max(addresses.stop - start, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        self._libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(size), access)
