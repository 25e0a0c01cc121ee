import inspect
import random
import sys

import pytest
import torch

from stridecheck.conformance.calls.recording.features import features_of, merit_of
from stridecheck.conformance.calls.recording.frames import arguments
from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.calls.recording.selection import (
    CALLS_PER_FUNCTION,
    Recording,
    Selection,
)
from stridecheck.conformance.calls.running.naming import digest


def recording(test, x, **others):
    features = features_of({"x": x, **others}, [x], None)
    return Recording("pkg", "f", "0", digest(sorted(features)), features, merit_of([x]), test)


def kept(calls):
    selection = Selection()
    for call in calls:
        selection.add(call)
    return [call.test for call in selection.chosen("pkg")]


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_tests_makes_no_difference(seed):
    draw = random.Random(seed)
    calls = [
        recording(
            f"test_{at}",
            torch.randn(draw.choices([1, 2, 3, 40], k=draw.randrange(4))),
            dim=draw.randrange(3),
        )
        for at in range(60)
    ]
    chosen = kept(calls)
    assert len(chosen) == CALLS_PER_FUNCTION
    assert kept(draw.sample(calls, len(calls))) == chosen


def test_calls_that_can_show_a_layout_come_first_and_a_rare_option_is_kept():
    calls = [recording(f"row {n}", torch.randn(n), mode="a") for n in range(1, 300)]
    calls += [
        recording("ones", torch.ones(3, 4), mode="a"),
        recording("square", torch.randn(3, 3), mode="a"),
        recording("best", torch.randn(3, 4), mode="a"),
        recording("rare", torch.randn(5), mode="b"),
    ]
    assert kept(calls)[:2] == ["best", "rare"]


def test_tests_within_a_package_are_not_its_code():
    scope = Scope(["pkg", "pkg.testing"], {"pkg.checks"})
    names = ["pkg", "pkg.latest", "pkg.testing.x", "pkg2", "pkg.tests.util", "pkg.checks", None]
    assert [scope[name] for name in names] == ["pkg", "pkg", "pkg.testing", "", "", "", ""]


def every_sort(a, b=1, /, c=2, d=3, *rest, e, f=4, **more):
    return arguments(every_sort, sys._getframe().f_locals)


@pytest.mark.parametrize("seed", range(30))
def test_a_frame_gives_its_call_back(seed):
    def bound(args, kwargs):
        found = inspect.signature(every_sort).bind(*args, **kwargs)
        found.apply_defaults()
        return found.arguments

    draw = random.Random(seed)
    args = draw.choices(range(5), k=draw.randint(1, 6))
    names = ["e", *draw.sample(["f", "g", *["d", "c"][: max(4 - len(args), 0)]], 2)]
    kwargs = {name: draw.randrange(5) for name in names}
    assert bound(*every_sort(*args, **kwargs)) == bound(args, kwargs)


def test_a_function_keeps_one_large_call_and_checks_it_last():
    large = [recording(f"large_{at}", torch.empty(2**11, 2**11), dim=at) for at in range(3)]
    assert len(kept(large)) == 1
    first, second, last = kept(
        [*large, *(recording("small", torch.randn(3, 4), by=n) for n in (0, 1))]
    )
    assert (first, second, last[:5]) == ("small", "small", "large")
