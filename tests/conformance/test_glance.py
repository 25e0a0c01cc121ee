"""The quick ways of reading a tensor must see all that the plain ways see."""

import pytest
import torch

from stridecheck import reference_impl
from stridecheck.conformance.programs.compare.glance import glance_for
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load
from stridecheck.reference_impl.observation import observe

VIEWS = {
    "scalar": lambda x: x[7],
    "small": lambda x: x[:24].view(2, 3, 4).transpose(0, 2),
    "flat": lambda x: x,
    "short rows": lambda x: x.view(100, -1).t(),
    "long rows": lambda x: x.view(1, 2, -1)[:, :, 1::2],
    "repeated rows": lambda x: x[:200].view(-1, 1).expand(200, 70),
}


@pytest.fixture(scope="module")
def glance():
    return glance_for(TargetSubject(load("eager", ())))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_glance_notices_one_wrong_value_wherever_it_is(glance, view):
    actual, expected = view(torch.arange(40_000)), observe(view(reference_impl.arange(40_000)))
    assert glance(actual, expected)
    count = len(expected.values)
    for at in {0, count // 2, min(8191, count - 1), min(8192, count - 1), count - 1}:
        values = list(expected.values)
        values[at] = -1
        assert not glance(actual, expected._replace(values=values))


@pytest.mark.parametrize(
    "wrong",
    [
        {"shape": (3, 2)},
        {"dtype": "int32"},
        {"strides": (1, 2)},
        {"offset": 1},
        {"contiguous": False},
        {"bits": (True, False)},
        {"bits": (False, True)},
    ],
    ids=str,
)
def test_a_glance_notices_each_aspect(glance, wrong):
    expected = observe(reference_impl.arange(6).view(2, 3))
    assert not glance(torch.arange(6).view(2, 3), expected._replace(**wrong))
