from collections import Counter

import pytest

from stridecheck.conformance.programs.search import schedule
from stridecheck.conformance.programs.search.schedule import Work
from stridecheck.conformance.programs.search.seeded import schedule_for


@pytest.mark.parametrize(
    ("has_stand_in", "excuses", "percent"),
    [
        (True, True, [80, 4, 7, 6, 3]),
        (True, False, [58.8, 29.4, 5.1, 4.4, 2.2]),
        (False, False, [86, 0, 7.5, 6.5, 0]),
    ],
)
def test_a_costly_kind_gets_its_share_of_the_time_and_never_no_turn(
    monkeypatch, has_stand_in, excuses, percent
):
    now, seconds = [0.0], Counter()
    monkeypatch.setattr(schedule, "monotonic", lambda: now[0])
    plan = schedule_for(has_stand_in, 1, excuses)
    while now[0] < 2000:
        with plan.turn() as kind:
            cost = 1 if kind is Work.USUAL else 5
            now[0] += cost
        seconds[kind] += cost
    assert next(iter(seconds)) is Work.USUAL
    assert [100 * seconds[kind] / now[0] for kind in Work] == pytest.approx(percent, abs=0.5)
