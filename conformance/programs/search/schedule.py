"""How a timed search shares its time among kinds of work."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from time import monotonic


class Work(Enum):
    USUAL = auto()
    WRONG_VALUE = auto()  # programs that give the stand-in a wrong value
    FAR = auto()
    BASELINE = auto()  # replaying its entries
    FAILING = auto()  # programs that fail on the stand-in in any way


SHARES = {
    Work.USUAL: 80,
    Work.WRONG_VALUE: 4,
    Work.FAR: 7,
    Work.BASELINE: 6,
    Work.FAILING: 3,
}
# Where nothing is excused, a wrong value on the stand-in is the shortest way to a finding.
SHARES_WITH_NO_EXCUSE = SHARES | {Work.WRONG_VALUE: 40}


class Schedule:
    """A kind pays for the triage of what it finds, so one that keeps failing gets less done."""

    def __init__(self, shares: Mapping[Work, int], shortest_turn: float) -> None:
        """A lesser kind waits until its share comes to `shortest_turn` seconds."""
        self._shares = shares
        self._shortest_turn = shortest_turn
        self._spent = dict.fromkeys(shares, 0.0)
        self._under_way: list[tuple[Work, float]] = []
        self._lock = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[Work]:
        """The kind that is furthest behind its share."""
        with self._lock:
            kind = min(self._spent, key=self._standing)
            self._under_way.append(begun := (kind, monotonic()))
        try:
            yield kind
        finally:
            with self._lock:
                self._under_way.remove(begun)
            self.charge(kind, monotonic() - begun[1])

    def charge(self, kind: Work, seconds: float) -> None:
        with self._lock:
            if kind in self._spent:
                self._spent[kind] += seconds

    def drop(self, kind: Work) -> None:
        with self._lock:
            self._spent.pop(kind, None)

    def _standing(self, kind: Work) -> float:
        running = sum(monotonic() - since for each, since in self._under_way if each is kind)
        head_start = 0 if kind is Work.USUAL else self._shortest_turn
        return (self._spent[kind] + running + head_start) / self._shares[kind]
