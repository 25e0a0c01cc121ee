"""A check makes few calls, and what it saves hides no bug."""

import itertools
import re

import pytest
import torch
from torch import randn
from torch.nn.functional import rms_norm, silu

from benchmarks.functions.kernels import as_packed
from stridecheck import check_layouts
from stridecheck.conformance.harness import clock


def calls_of(fn, *args, **options):
    calls = itertools.count()

    def counted(*args):
        next(calls)
        return fn(*args)

    check_layouts(counted, args, **options)
    return next(calls)


def blamed(fn, *args):
    """For each finding, the tensors that it lays out."""
    with pytest.raises(AssertionError) as raised:
        check_layouts(fn, args)
    headings = re.findall(r"(?m)^\w+ on \S+: .*", str(raised.value))
    return sorted(sorted(re.findall(r"(?:when|and) (\S+) is", line)) for line in headings)


def test_a_function_of_three_tensors_is_called_about_thirty_times():
    x, y, weight = (randn(shape, requires_grad=True) for shape in ((6, 16), (6, 16), (16,)))
    assert calls_of(lambda x, y, w: rms_norm(silu(x) * y, (16,), w), x, y, weight) <= 30


def test_more_tensors_take_no_more_calls():
    counts = {calls_of(lambda *xs: torch.cat(xs), *randn(n, 3, 4).clone()) for n in (12, 60)}
    assert len(counts) == 1


@pytest.mark.parametrize(("shape", "drawn"), [((3, 4, 5), 0), ((1, 3, 4, 5), 0), ((2, 3, 4, 5), 8)])
def test_layouts_are_drawn_only_for_four_dimensions(shape, drawn):
    usual, asked = (calls_of(torch.neg, randn(shape), examples=n) for n in (None, drawn))
    assert usual == asked < calls_of(torch.neg, randn(shape), examples=20)


@pytest.mark.parametrize("wrong", [0, 17, 29])
def test_one_misread_tensor_among_many_is_named(wrong):
    def total(*xs):
        return sum(as_packed(x) if at == wrong else x for at, x in enumerate(xs))

    [[name]] = blamed(total, *(randn(3, 4) for _ in range(30)))
    assert name.endswith(f"[{wrong}]")


def test_a_fast_path_that_tests_only_the_other_tensors_is_found():
    def add(x, y, z):
        return x + y + (as_packed(z) if x.is_contiguous() and y.is_contiguous() else z)

    assert blamed(add, randn(3, 4), randn(3, 4), randn(3, 4)) == [["z"]]


def test_a_fast_path_for_an_expanded_index_is_found():
    def gather(x, index):
        if x.is_contiguous() and index.stride(1) == 0:
            return x[index[:, 0]].flip(1)
        return x.gather(0, index)

    assert blamed(gather, randn(5, 4), torch.randint(5, (3, 4))) == [["index"]]


def test_one_tensors_refusal_hides_no_bug_of_another():
    def add(x, y):
        if not x.is_contiguous() or x.storage_offset():
            raise ValueError("x must be contiguous")
        return x + y.as_strided(y.shape, y.stride(), 0)

    assert blamed(add, randn(3, 4), randn(3, 4)) == [["y"]]


def test_one_tensors_bug_hides_no_bug_of_another():
    def add(x, y):
        return as_packed(x) + y.as_strided(y.shape, y.stride(), 0)

    assert blamed(add, randn(3, 4), randn(3, 4)) == [["x"], ["y"]]


def test_a_gradient_in_a_buffer_that_is_used_again_is_compared():
    buffer = [torch.empty(12)]

    class Reusing(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, gradient):
            return buffer[0].view(3, 4).copy_(as_packed(gradient))

    assert blamed(Reusing.apply, randn(3, 4, requires_grad=True)) == [["incoming_grad"]]


def test_a_long_check_shows_progress_and_a_short_one_is_silent(capsys, monkeypatch):
    monkeypatch.setattr(clock, "monotonic", lambda: 0)
    check_layouts(torch.neg, (randn(3, 4),))
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(clock, "monotonic", itertools.count().__next__)
    check_layouts(torch.neg, (randn(3, 4),))
    assert re.match(r"stridecheck: neg: \d+ s, 2 layouts\n", capsys.readouterr().err)


LARGE = """
def add(x, y):
    return as_packed(x) + y.as_strided(y.shape, y.stride(), 0)

def calls():
    yield add, (randn(520, 512), randn(520, 512)), {}, {"skip_layouts": ["expanded", "far"]}
"""


def test_a_large_tensor_is_spared_after_its_finding_and_the_others_are_not(calls_file, command):
    ran = command("check", calls_file(LARGE), "--jobs", 1)
    assert sorted(f["subject"] for f in ran.findings) == [
        "result, when x is transposed",
        "result, when y is offset by 1 element",
    ]
    assert "the other layouts of x, which is large and has a finding" in ran.out


@pytest.mark.slow
def test_a_known_finding_spares_nothing(calls_file, command):
    known, options = LARGE.replace("as_packed(x)", "x"), ("--baseline", "known.json", "--jobs", 1)
    assert command("check", calls_file(known), *options, "--update-baseline").status == 0
    ran = command("check", "kernels.py", *options)
    assert (ran.status, "which is large" in ran.out) == (0, False)


def test_tensors_that_would_not_fit_are_refused_before_any_call():
    with pytest.raises(ValueError, match=r"take 4,096\.0 GiB packed, which is over an eighth"):
        check_layouts(lambda _: pytest.fail("it ran"), (randn(1).expand(2**20, 2**20),))


def test_tensors_that_would_not_fit_are_no_pass_of_a_file(calls_file, command):
    text = "def calls():\n    yield torch.neg, (randn(1).expand(2**20, 2**20),)"
    ran = command("check", calls_file(text))
    assert (ran.status, "over an eighth" in ran.out + ran.err) == (2, True)
