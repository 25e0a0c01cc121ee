"""How a timed run shares out its time. A run that is counted has all the time that it needs."""

from math import inf
from time import monotonic

from stridecheck.reports.record import KINDS

_FOR_THE_BASELINE = 0.25  # of the time asked for, where it is replayed before the search
_OVERTIME = 0.2  # to finish what is under way; writing up comes after that
_LEAST_OVERTIME = 1.0  # seconds
_MILD = KINDS[KINDS.index("stride") :]
_SHARE = 0.2  # for reductions that cannot change the verdict
_STALLED = 10  # times as long as any screening has taken
_FIRST_LINE, _BETWEEN_LINES = 3.0, 15.0  # seconds


class Progress:
    """When a line of progress is due, where each line stays."""

    def __init__(self) -> None:
        self.started = monotonic()
        self._due = self.started + _FIRST_LINE

    def is_due(self) -> bool:
        if is_due := monotonic() >= self._due:
            self._due = monotonic() + _BETWEEN_LINES
        return is_due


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


class ReductionBudget:
    """A reduction can cost a hundred examples, so once the verdict is in, some get only a share of
    the time: those of milder kinds, or with a baseline, all, as most would end at its entries."""

    def __init__(self, jobs: int, batch: int, with_baseline: bool) -> None:
        self._jobs = jobs
        self._kinds = KINDS if with_baseline else _MILD
        self._started = monotonic()
        self._spent = batch - 1.0  # where batches pay, a reduction costs about as many seconds

    def allows(self, kind: str) -> bool:
        available = (monotonic() - self._started) * self._jobs * _SHARE
        return kind not in self._kinds or self._spent <= available

    def spend(self, kind: str, seconds: float) -> None:
        if kind in self._kinds:
            self._spent += seconds
