from collections import Counter

import pytest

from conformance.running import schedule
from conformance.running.schedule import SHARES, Schedule, Work


def test_a_costly_kind_gets_its_share_of_the_time_and_never_no_turn(monkeypatch):
    now, seconds = [0.0], Counter()
    monkeypatch.setattr(schedule, "monotonic", lambda: now[0])
    plan = Schedule(Work, shortest_turn=0.1)
    while now[0] < 2000:
        with plan.turn() as kind:
            cost = 1 if kind is Work.USUAL else 5
            now[0] += cost
        seconds[kind] += cost
    assert next(iter(seconds)) is Work.USUAL
    shares = {kind: 100 * spent / now[0] for kind, spent in seconds.items()}
    assert shares == pytest.approx(SHARES, abs=0.5)
