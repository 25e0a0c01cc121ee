"""What `explain` says of a refused view: the steps in its way, and what to write instead."""

import itertools
import re

import pytest
import torch

from stridecheck.reference_impl.explain import explain


def refusal_after(steps, start="torch.zeros(4, 4)", last="x.view(-1)"):
    return explain("\n".join(f"x = {step}" for step in [start, *steps, last])).notes[-1]


def blamed(note):
    """The steps that it names, counted from 0."""
    return [int(line) - 2 for line in re.findall(r" is line (\d+):", "\n".join(note.remarks))]


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        (["x.t()", "x.unsqueeze(0)", "x.detach()"], [0]),
        (["x.t()", "x[::2]"], [0, 1]),
        (["x.t()", "x[:2]"], [0]),
        (["x.t()", "x[:2]", "x.t()"], [1]),
        (["x[:, :3]", "x.t()"], [1, 0]),
        (["x[:, :3]", "x[:, :2]"], [0, 1]),
        (["x[:, :3]", "x.t()", "x.clone()"], [1]),
        (["x.t()", "x.clone()", "x + 1"], [0]),
        (["x[1:]", "x[:, :2]", "x.t()", "x.t()"], [1]),
        (["x.t()", "x.contiguous()", "x[::2]"], [2]),
        (["x[0]", "x.expand(3, 4)", "x[None]"], [1]),
        (["x.clone()", "x.t_()"], [1]),
        (["x.view(16)", "x.unfold(0, 3, 1)"], [1]),
    ],
)
def test_the_steps_in_the_way(steps, named):
    assert blamed(refusal_after(steps)) == named


def test_without_the_steps_that_are_named_torch_takes_the_view():
    moves = ["x.t()", "x[::2]", "x[:, ::2]", "x[:-2]", "x[:, :-2]", "x.clone()", "x + 1"]
    refused = 0
    for steps in itertools.product(moves, repeat=3):
        note, x = refusal_after(steps, "torch.zeros(24, 16)"), torch.zeros(24, 16)
        for at, step in enumerate(steps):
            x = x if at in blamed(note) else eval(step)
        assert x.view(-1).numel(), steps
        assert {"x.clone()", "x + 1"}.isdisjoint(steps[at] for at in blamed(note))
        refused += bool(note.refusal)
    assert refused > 200


def test_the_answer_comes_first_and_is_in_the_users_words():
    chain = "torch.arange(24).view(4, 6)[:, :4].t()"
    answer, _, steps = str(explain(f"{chain}.view(16)")).partition("Step by step:")
    assert answer.startswith(f"line 1: {chain}.view(16)\n    RuntimeError")
    assert "The cause is line 1: .t()\n    Also in the way is line 1: [:, :4]\n" in answer
    assert f"{chain}.reshape(16)" in answer
    assert (re.search(r"\bt\d\b", answer), "t1 = " in steps) == (None, True)


@pytest.mark.parametrize(
    ("source", "fix"),
    [
        ("y = torch.zeros(2, 3)\ny = y.t()\ny.view(-1)", "y.reshape(-1)"),
        ("a = torch.zeros(2, 3).t()\n(a + a).view(size=(6,))", "(a + a).reshape(6)"),
        ("a = torch.zeros(2, 3).t()\na.view_as(torch.zeros(6))", "a.reshape(6)"),
        ("def f(rows, n):\n  return rows.T.view(n)\nf(torch.zeros(2, 3), 6)", "rows.T.reshape(n)"),
    ],
)
def test_a_fix_uses_the_names_that_the_code_has_there(source, fix):
    assert explain(source).notes[-1].fixes[0].code == fix


def test_a_very_long_chain_is_still_explained():
    note = explain("torch.zeros(2, 3)" + ".t()" * 151 + ".view(6)").notes[-1]
    assert (note.fixes[0].code, note.remarks[0][:10]) == (".reshape(6)", "The tensor")


def test_every_fix_works_in_torch_and_copies_as_it_says():
    views = dead_ends = 0
    shapes = [(-1,), (6, -1), (-1, 4), (2, 2, -1), (3, 1, -1)]
    for order, step, shape in itertools.product(itertools.permutations(range(3)), (1, 2), shapes):
        x = torch.zeros(2, 3 * step, 4)[:, ::step].permute(order)
        note = explain(x, view=shape).notes[-1]
        for fix in note.fixes:
            y = eval(fix.code, {"x": x})
            assert (y.data_ptr() == x.data_ptr()) == fix.cost.startswith("copies nothing")
            assert y.shape != x.shape or y.shape == x.reshape(shape).shape
        dead_end = any(remark.startswith("No view of it gets nearer") for remark in note.remarks)
        assert len(note.fixes) == (0 if not note.refusal else 2 if dead_end else 3)
        views, dead_ends = views + (len(note.fixes) == 3), dead_ends + dead_end
    assert min(views, dead_ends) > 5


REREAD = ["x.view(torch.int16)", "x.view(dtype=torch.float64)", "torch.view_as_complex(x)"]


@pytest.mark.parametrize(
    ("steps", "last", "named"),
    [
        (["x.view(2, 8)", "x.t()"], REREAD[0], [1]),
        (["x.view(2, 8)", "x.t()", "x.clone()", "x[1:]"], REREAD[0], [1]),
        (["x[1:9]", "x.view(2, 4)", "x.t()"], REREAD[1], [2, 0]),
        (["x.view(4, 4)", "x[:, :3]"], REREAD[1], [1]),
        (["x[1:9]", "x.view(4, 2)"], REREAD[2], [0]),
        (["x[0]"], REREAD[0], [0]),
    ],
)
def test_a_refused_view_as_another_dtype_has_causes(steps, last, named):
    assert blamed(refusal_after(steps, "torch.zeros(16)", last)) == named


def test_every_fix_for_another_dtype_works_in_torch():
    layouts = ["x.t()", "x[1:]", "x[:, 1:3]", "x[:, ::2]", "x[0, 0]", "x[:2, :3]", "x[:1, 1:3]"]
    rereads = 0
    for step, last in itertools.product(layouts, REREAD):
        x = eval(step, {"x": torch.zeros(4, 4)})
        note = refusal_after([step], last=last)
        assert bool(note.fixes) == bool(note.refusal) or x.shape[-1:] != (2,)
        for fix in note.fixes:
            assert eval(fix.code).dtype != x.dtype
            rereads += ".to(" not in fix.code
    assert rereads > 10
