"""Where a subject is in its work. Another process can read this after a crash or during a hang."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, NamedTuple


class Position(NamedTuple):
    example: int
    call: int
    at: int
    in_stand_in: bool


class Heartbeat:
    SIZE = 7

    def __init__(self, cells: Any = None, of_stand_in: bool = False) -> None:
        """`cells` is a buffer of `SIZE` doubles."""
        shared = array("d", [0.0] * self.SIZE) if cells is None else cells
        self._cells = memoryview(shared).cast("B").cast("d")
        self._of_stand_in = of_stand_in

    def for_stand_in(self) -> "Heartbeat":
        """The same cells, marked so that a stand-in's death is not held against the subject."""
        return Heartbeat(self._cells, of_stand_in=True)

    def beat(self, call: int, at: int) -> None:
        cells = self._cells
        cells[0], cells[1], cells[2], cells[4] = monotonic(), call, at, self._of_stand_in

    def renew(self) -> None:
        """The subject has answered, and is asked something more about the same step."""
        self._cells[0] = monotonic()

    def excuse(self, seconds: float) -> None:
        """So much of the time since the last beat does not count. Any thread may say so."""
        self._cells[6] = min(monotonic() - self.busy_for + seconds, monotonic())

    def rest(self) -> None:
        """Our own code is running, and that is not timed."""
        self._cells[0] = 0.0

    def begin(self, example: int) -> None:
        cells = self._cells
        cells[1], cells[2], cells[3], cells[4] = 0, 0, example, False

    @contextmanager
    def patient(self, times: float) -> Iterator[None]:
        """Time counts for this many times less."""
        self._cells[5] = times
        try:
            yield
        finally:
            self.rest()
            self._cells[5] = 0

    @property
    def busy_for(self) -> float:
        since, patience = self._cells[0], self._cells[5]
        return (monotonic() - max(since, self._cells[6])) / (patience or 1) if since else 0.0

    @property
    def position(self) -> Position:
        _, call, at, example, in_stand_in = map(int, self._cells[:5])
        return Position(example, call, at, bool(in_stand_in))
