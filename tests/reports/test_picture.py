import itertools
import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from stridecheck.reports.picture import memory_svg
from stridecheck.reports.placement import Placement, Wrong, WrongFact, wrong_cells
from stridecheck.reports.record import TensorState

MEMORY = tuple("abcdef")


def tensor(shape, strides, offset=0, **fields):
    return replace(TensorState("x", shape, "int64", strides, offset, 0, None, MEMORY), **fields)


def rows(*tensors, wrong=()):
    """Each row of the picture as its labels, by the address above them."""
    found = []
    for group in ElementTree.fromstring(memory_svg(tensors, wrong)).iter("g"):
        labels = {t.get("x"): t.text for t in group.findall("text[@y='15']")[1:]}
        if group.get("class") == "addresses":
            addresses = labels
        else:
            found.append({int(addresses[x]): text for x, text in labels.items()})
    return found


@pytest.mark.parametrize(
    ("state", "labels"),
    [
        (tensor((2, 2), (1, 3), 1), {1: "0,0", 2: "1,0", 4: "0,1", 5: "1,1"}),
        (tensor((3, 2), (0, 1)), {0: "0,0+", 1: "0,1+"}),
        (tensor((2, 2), (1, 1)), {0: "0,0", 1: "0,1+", 2: "1,1"}),
        (tensor((2,), (-2,), 3), {3: "0", 1: "1"}),
        (tensor((2,), (2,), 5), {5: "0", 7: "1"}),
        (tensor((), (), 4), {4: "()"}),
        (tensor((0, 3), (3, 1)), {}),
    ],
)
def test_elements_are_drawn_under_their_cells(state, labels):
    assert rows(state) == [dict(enumerate(MEMORY)), labels]


def test_what_a_target_cannot_show_is_left_out():
    assert rows(tensor((2,), (2,), memory=None)) == [{}, {0: "0", 2: "1"}]
    assert rows(tensor((2,), (2,), memory=None, values=("p", "q")))[0] == {0: "p", 2: "q"}
    bare = TensorState("x", (2,), None, None, None, None, ("p", "q"), None)
    assert rows(bare) == [{0: "p", 1: "q"}, {0: "0", 1: "1"}]
    assert "the layout is not shown" in memory_svg([bare])


def test_tensors_share_a_row_of_cells_only_in_one_storage_and_dtype():
    x = tensor((2,), (1,))
    assert len(rows(x, replace(x, name="y"))) == 3
    assert len(rows(x, replace(x, name="y", storage=1))) == 4
    assert len(rows(x, replace(x, name="y", dtype="int32"))) == 4


def test_a_huge_layout_is_elided_around_its_wrong_cells():
    heads = tensor((32, 12, 2048, 64), (1572864, 64, 768, 1), memory=None)
    _, labels = rows(heads, wrong=[Wrong("x", 5 * 64 + 7)])
    assert len(labels) <= 24
    assert (labels[64], labels[5 * 768 + 7]) == ("0,1,0,0", "0,0,5,7")
    assert labels[32 * 1572864 - 1] == "31,11,2047,63"


def test_a_hopeless_search_is_given_up():
    tangle = tensor((10**6,) * 3, (10**6, 10**6, 10**6 + 1), memory=None)
    _, labels = rows(tangle, wrong=[Wrong("x", 10**12 + 999_999, True)])
    assert "?" in labels.values()


def test_the_search_finds_just_what_listing_finds():
    rng = random.Random(0)
    for _ in range(300):
        shape = tuple(rng.randint(0, 3) for _ in range(rng.randint(0, 4)))
        strides = tuple(rng.randint(-3, 6) for _ in shape)
        placement = Placement(tensor(shape, strides, 2))
        listed = [
            (2 + sum(i * stride for i, stride in zip(index, strides)), index)
            for index in itertools.product(*map(range, shape))
        ]
        found = [(at, index) for at in range(-30, 60) for index in placement.indices_at(at)]
        assert sorted(found) == sorted(listed)
        assert [placement.address(at) for at in range(len(listed))] == [at for at, _ in listed]


def test_a_write_into_a_gap_is_marked(sample):
    finding = sample.targets[1].findings[0]
    wrong = wrong_cells(finding)
    assert set(wrong) == {Wrong("x", 1), Wrong("x", 1, True), Wrong("v0", 1, True)}
    assert memory_svg(finding.actual_tensors, wrong).count('class="wrong"') == 2
    assert 'class="wrong"' not in memory_svg(finding.expected_tensors, wrong, marked=False)


def test_misplaced_elements_are_marked_and_unknown_ones_are_not(make_finding):
    finding = make_finding(
        "t",
        kind="stride",
        variable="x",
        expected_tensors=(tensor((2, 2), (1, 2), values=tuple("?bcd")),),
        actual_tensors=(tensor((2, 2), (2, 1), values=tuple("abcd")),),
    )
    assert wrong_cells(finding) == [Wrong("x", 1), Wrong("x", 2), WrongFact("x", "strides")]


@pytest.mark.parametrize(
    ("kind", "actual", "marks"),
    [
        (
            "value",
            tensor((2,), (2,), memory=tuple("aXbdef")),
            {Wrong("x", 1, True), Wrong("x", 2, True), Wrong("x", 1), WrongFact("x", "strides")},
        ),
        ("shape", tensor((1,), (1,)), {Wrong("x", 0), WrongFact("x", "shape")}),
        ("shape", tensor((0,), (1,)), {WrongFact("x", "shape")}),
        ("shape", tensor((2,), (1,), dtype="bool"), {Wrong("x", 0), Wrong("x", 1)}),
        ("stride", tensor((2,), (1,)), {WrongFact("x", "name")}),  # a lazy bit, say
    ],
)
def test_the_tensor_at_fault_is_always_marked(make_finding, kind, actual, marks):
    other = tensor((3,), (1,), name="y", storage=1)
    sides = {"expected_tensors": (tensor((2,), (1,)), other), "actual_tensors": (actual, other)}
    assert set(wrong_cells(make_finding("t", kind=kind, variable="x", **sides))) == marks
    assert 'class="wrong"' in memory_svg([actual, other], marks)
