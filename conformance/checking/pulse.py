"""Where a target is in its work. Another process can read this after a crash or during a hang."""

from time import monotonic
from typing import Any

SETUP = -1  # in place of the index of a call


class Pulse:
    SIZE = 4

    def __init__(self, cells: Any = None) -> None:
        self._cells = [0.0] * self.SIZE if cells is None else cells

    def beat(self, call: int, at: int) -> None:
        self._cells[:3] = monotonic(), call, at

    def rest(self) -> None:
        """Our own code is running, and that is not timed."""
        self._cells[0] = 0.0

    def begin(self, program: int) -> None:
        self._cells[1:] = 0, 0, program

    @property
    def busy_for(self) -> float:
        since = self._cells[0]
        return monotonic() - since if since else 0.0

    @property
    def position(self) -> tuple[int, int, int]:
        """The program, the call and the step."""
        _, call, at, program = map(int, self._cells)
        return program, call, at
