"""Seeded properties of the layouts that a call is tried in."""

import random

import pytest
import torch

from stridecheck.conformance.calls.running.memory import around, filler, memory_of, repeated
from stridecheck.conformance.calls.running.placing import fingerprint, place
from stridecheck.conformance.tensors import differing
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout.core import Layout
from stridecheck.strategies.calls.arrangement import TRAITS, Arrangement
from stridecheck.strategies.calls.plan import Outline, Slot, far_dims
from stridecheck.strategies.calls.stored import CallCase
from stridecheck.strategies.calls.trial import CallKey, Trial
from stridecheck.strategies.calls.words import in_torch, in_words

KEY = CallKey("f", "0a", "1b")


def trials(seed):
    rng = random.Random(seed)
    shapes = [tuple(rng.choices((1, 2, 3, 5), k=rng.randrange(6))) for _ in range(2)]
    names = ("x", "state['a: b; c ;; d'][0]")
    traits = frozenset(TRAITS) - {"shared"}
    slots = {n: Slot(Arrangement(s), traits, far_dims(s)) for n, s in zip(names, shapes)}
    return Outline(KEY, slots, True, seed % 2 == 1, 10, seed).trials()


LAYOUTS = sorted({laid for s in range(25) for t in trials(s) for _, laid in t.layouts}, key=str)


def values_for(laid):
    dtype = torch.complex64 if "conjugate" in laid else torch.float32
    values = torch.randn(laid.shape, dtype=dtype)
    return repeated(values, laid.layout.strides) if laid.overlaps else values


def used(x):
    return [stride for size, stride in zip(x.shape, x.stride()) if size > 1], x.storage_offset()


def test_every_trait_is_tried():
    assert {trait for laid in LAYOUTS for trait in laid.names} == set(TRAITS) - {"shared"}


def test_a_laid_out_tensor_has_its_values_and_nothing_else_is_touched():
    for laid in LAYOUTS:
        values = values_for(laid)
        x = place(values, laid, 1, tile := filler(values))
        assert torch.equal(x, values), laid
        assert (tuple(x.shape), x.stride(), x.storage_offset()) == laid.layout
        assert (x.is_conj(), x.is_neg()) == ("conjugate" in laid, "negative" in laid)
        if "far" in laid:
            assert max(x.stride()) < 2**31 <= laid.layout.extent
        else:
            assert not around(x, tile)
            mark, memory = fingerprint(x), memory_of(x)
            memory[-1] = 1
            assert differing(*around(x, tile)).nonzero().tolist() == [[len(memory) - 1]]
            assert fingerprint(x) != mark


def test_a_layout_knows_whether_it_overlaps():
    for laid in LAYOUTS:
        addresses = list(laid.layout.addresses())
        assert (len(set(addresses)) < len(addresses)) == laid.overlaps, laid


def test_the_line_of_torch_makes_the_layout():
    for laid in (laid for laid in LAYOUTS if "far" not in laid):
        values = values_for(laid)
        made, meant = (
            eval(in_torch("x", laid), {"torch": torch, "x": values}),
            place(values, laid, 1, filler(values)),
        )
        assert torch.equal(made, values), laid
        assert (used(made), made.is_conj(), made.is_neg()) == (
            *(used(meant), meant.is_conj(), meant.is_neg()),
        ), laid
        assert laid.names != ("size_one",) or made.stride() == meant.stride()
        assert (in_words(laid) == "packed") == (not laid.traits)


def test_a_users_own_layout_is_tried_just_as_it_is():
    rng = random.Random(0)
    for _ in range(3000):
        shape = tuple(rng.choices((1, 2, 3, 5), k=rng.randrange(5)))
        layout = Layout(shape, tuple(rng.choices(range(40), k=len(shape))), rng.randrange(300))
        laid, addresses = Arrangement.like(layout), [*layout.addresses()]
        assert (laid.layout, Arrangement.parse(str(laid))) == (layout, laid)
        assert laid.overlaps or len({*addresses}) == len(addresses), laid
        assert all(each.complexity < laid.complexity for each in laid.plainer()), laid
    assert not Arrangement.like(Layout((2, 1, 3), (3, 3, 1), 0)).traits


def test_making_a_layout_plainer_comes_to_an_end():
    for laid in LAYOUTS:
        assert all(each.complexity < laid.complexity for each in laid.plainer()), laid


def test_a_case_survives_being_written_out():
    for seed in range(10):
        first, *others = reversed(trials(seed))
        for trial in others:
            case = CallCase("f.py", trial, (first,))
            assert CallCase.read("f.py", case.to_text()) == case
            assert Trial.parse(case.to_json()["trial"], "case") == trial


@pytest.mark.parametrize(
    "layout",
    [
        *("", "shape=a", "shape=4 skewed=1", "shape=4 permuted=1", "shape=0", "shape=4 far=3"),
        *("shape=4 gapped=1,2", "shape=4 negative", "shape=4 offset=-1"),
        *("shape=4 gapped=99999999999", "shape=4,4 padded=0,99999999999"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(layout):
    with pytest.raises(BadInput, match=r"^here: "):
        Trial.parse([f"call {KEY}", f"x: {layout}"], "here")
