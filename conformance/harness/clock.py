"""How a timed run shares out its time. A run that is counted has all the time that it needs."""

from math import inf
from time import monotonic

_FOR_THE_BASELINE = 0.25  # of the time asked for, where it is replayed before the search
_OVERTIME = 0.2  # to finish what is under way; writing up comes after that
_LEAST_OVERTIME = 1.0  # seconds
_STALLED = 10  # times as long as any screening has taken


class Clock:
    def __init__(self, seconds: float | None = None) -> None:
        self.timed = seconds is not None
        now, length = monotonic(), inf if seconds is None else seconds
        self.replays_until = now + length * _FOR_THE_BASELINE
        self.searches_until = now + length
        overtime = max(length * _OVERTIME, _LEAST_OVERTIME)
        self.reduces_until = self.searches_until + overtime / 2
        self.deadline = self.searches_until + overtime
        self._screening = 0.1  # the longest so far, in seconds
        self._round = 0.0  # the same for a screening with the triage of what it found
        self._needed = 0.0  # for one more

    def note(self, screening: float, with_triage: float, decided: bool) -> None:
        """Once the run is `decided` to fail, what more is found need not be triaged."""
        self._screening = max(self._screening, screening)
        self._round = max(self._round, with_triage)
        self._needed = screening if decided else self._round

    def may_search(self) -> bool:
        """Only while there is time left to triage what might be found, if the verdict needs it."""
        return monotonic() < min(self.searches_until, self.deadline - self._needed)

    def looks_stalled(self, busy_for: float) -> bool:
        """Whether a step that the deadline cut off may have been a hang."""
        return busy_for > _STALLED * self._screening
