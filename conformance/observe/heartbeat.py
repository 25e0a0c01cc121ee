"""Where a target is in its work. Another process can read this after a crash or during a hang."""

from array import array
from time import monotonic
from typing import Any

SETUP = -1  # in place of the index of a call


class Heartbeat:
    SIZE = 4

    def __init__(self, cells: Any = None) -> None:
        """`cells` is a buffer of `SIZE` doubles."""
        shared = array("d", [0.0] * self.SIZE) if cells is None else cells
        self._cells = memoryview(shared).cast("B").cast("d")

    def beat(self, call: int, at: int) -> None:
        cells = self._cells
        cells[0], cells[1], cells[2] = monotonic(), call, at

    def renew(self) -> None:
        """The target has answered, and is asked something more about the same step."""
        self._cells[0] = monotonic()

    def rest(self) -> None:
        """Our own code is running, and that is not timed."""
        self._cells[0] = 0.0

    def begin(self, program: int) -> None:
        cells = self._cells
        cells[1], cells[2], cells[3] = 0, 0, program

    @property
    def busy_for(self) -> float:
        since = self._cells[0]
        return monotonic() - since if since else 0.0

    @property
    def position(self) -> tuple[int, int, int]:
        """The program, the call and the step."""
        _, call, at, program = map(int, self._cells)
        return program, call, at
