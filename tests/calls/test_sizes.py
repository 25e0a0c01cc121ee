import random
import re
import shlex
from math import prod

import numpy
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, seed
from hypothesis import strategies as st
from torch import randn

from benchmarks.functions.kernels import as_packed
from stridecheck import check_layouts
from stridecheck.strategies.calls import sizes
from stridecheck.strategies.calls.trial import CallKey, Trial


def operands(m, n, k):
    return randn(m, k), randn(k, n)


def finding(*call, **options):
    with pytest.raises(AssertionError) as raised:
        check_layouts(*call, **options)
    return str(raised.value)


@seed(0)
@given(st.integers(1, 6), st.integers(0, 2**32))
def test_every_size_is_one_and_long_and_awkward_in_turn(rank, number):
    listed = {f"n{at}": () for at in range(rank)}
    drawn = sizes.draws(listed, number)[: sizes.wanted(listed)]
    numbers = [[int(text) for _, text in each] for each in drawn]
    assert max(map(prod, numbers)) <= 2**15
    for column in zip(*numbers):
        assert {*column} <= {*sizes.USUAL}
        assert (min(column), max(column) > 1024, any(size % 2 == 0 for size in column)) == (
            1,
            True,
            True,
        )


@seed(0)
@given(
    st.dictionaries(st.text(min_size=1), st.text()),
    st.integers(0, 40),
    st.sampled_from(["", "bounds", "reference"]),
)
def test_a_trial_at_some_sizes_survives_being_written(given_sizes, config, asks):
    trial = Trial(CallKey("f", "0a", "1b", tuple(given_sizes.items())), (), True, config, asks)
    assert Trial.parse(trial.lines(), "here") == trial


def test_the_result_says_which_sizes_were_tried():
    checked = check_layouts(torch.matmul, operands, reference=torch.mm)
    assert len(checked.sizes) == 16
    assert all(
        ", ".join(f"{n}={v}" for n, v in each.items()) in str(checked) for each in checked.sizes
    )
    assert checked.sizes == check_layouts(torch.matmul, operands, examples=0).sizes
    assert checked.sizes != check_layouts(torch.matmul, operands, examples=0, seed=1).sizes


def test_a_default_lists_the_values():
    def args(n, d=(16, 0), dtype=(torch.float32, torch.bfloat16), *, act=[F.relu, F.gelu], k=3):  # noqa: B006
        return randn(n, d, k, dtype=dtype), act

    checked = check_layouts(lambda x, act: act(x), args, examples=0)
    assert len({(s["dtype"], s["act"]) for s in checked.sizes}) == 4
    assert {(s["d"], s["k"]) for s in checked.sizes} == {(16, 3), (0, 3)}
    assert min(s["n"] for s in checked.sizes) == 1


def test_an_empty_tensor_is_tried_if_it_is_listed():
    def mean(x):
        return x.sum(0) * (1 / len(x))

    text = finding(mean, lambda m=(4, 0): (randn(m, 3),), reference=lambda x: x.mean(0))
    assert ("ZeroDivisionError" in text, "at m=0" in text) == (True, True)


@pytest.mark.parametrize(
    ("is_wrong", "least"),
    [
        (lambda m, n, k: k > 100, "m=1, n=1, k=101"),
        (lambda m, n, k: n > 2048, "m=1, n=2049, k=1"),
        (lambda m, n, k: m == 1, "m=1, n=1, k=1"),
        (lambda m, n, k: m == n > 4, "m=5, n=5, k=1"),
        (lambda m, n, k: k % 16 == 0 and m > 2, "m=3, n=1, k=16"),
    ],
)
def test_a_failure_shrinks_to_the_least_sizes_and_keeps_its_id(is_wrong, least):
    def matmul(a, b):
        return a @ b + is_wrong(len(a), b.shape[1], len(b))

    options = {"reference": torch.mm, "examples": 0, "skip_args": ["a"]}
    texts = [finding(matmul, operands, seed=seed, **options) for seed in range(3)]
    assert all(f"at {least} [" in text for text in texts)
    assert len({re.search(r"\[value-\S+", text)[0] for text in texts}) == 1


def test_a_layout_that_is_wrong_only_at_some_sizes_or_for_one_flag():
    def aligned(x):
        return (as_packed(x) if x.shape[1] % 16 == 0 else x).exp()

    assert "x is gapped, at m=1, n=16" in finding(aligned, lambda m, n: (randn(m, n),))

    def flagged(x, mode):
        return (as_packed(x) if mode == "e" else x).exp()

    assert "mode='e'" in finding(flagged, lambda n, mode=(*"abcde",): (randn(n), mode))


def test_invalid_sizes_are_counted():
    def args(h, w):
        assert w % 2
        return randn(1, 2, h, w), randn(3, 2, 3, 3)

    def conv(x, weight):
        assert x.shape[2] != 17, "unlucky"
        return F.conv2d(x, weight)

    said = str(check_layouts(conv, args, reference=F.conv2d, examples=0))
    for why in ("args raises AssertionError", "the reference raises", "refuses them with"):
        assert re.search(rf"\d+ of the \d+ sizes drawn, such as h=\d+, w=\d+: .*{why}", said)
    without = check_layouts(torch.nn.Conv1d(2, 3, 3), lambda n: (randn(2, n),), examples=0)
    assert "n=1: it refuses them with RuntimeError" in str(without)


def test_a_slip_at_sizes_that_the_reference_takes_is_a_finding():
    def pairs(x):
        return x.reshape(-1, 2).exp().flatten()

    assert "raises RuntimeError" in finding(pairs, lambda n: (randn(n),), reference=torch.exp)


def test_a_function_that_fails_at_every_size_is_not_checked():
    def needs_a_gpu(x):
        return x.cuda_only()

    with pytest.raises(ValueError, match=r"none of the 16 sizes .* AttributeError"):
        check_layouts(needs_a_gpu, lambda n: (randn(n),), reference=torch.exp)


def test_multiples_are_found_for_a_function_that_needs_them():
    def args(m, k):
        assert k % 32 == 0
        return (randn(m, k),)

    assert len(check_layouts(torch.exp, args, examples=0).sizes) == 16


def test_tensors_stay_within_the_budget():
    checked = check_layouts(torch.exp, lambda n: (randn(n, n, n, n),), examples=0)
    assert max(each["n"] for each in checked.sizes) <= 17
    assert "a tensor would have over" in str(checked)
    wide = check_layouts(torch.exp, lambda n: (randn(n, 128),), examples=0, skip_layouts="far")
    assert {"n": 1025} in wide.sizes


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (lambda n: randn(n), "args must return a tuple"),
        (lambda *n: (randn(n),), "must name each of its sizes"),
        (lambda n=(): (randn(n),), "must list from 1 to 64"),
        (lambda n: (randn(n, k),), "none of the .* NameError"),  # noqa: F821
        (lambda: (1 / 0,), "args raises ZeroDivisionError"),
        (lambda n: (n,), "there is no tensor"),
    ],
)
def test_a_bad_function_of_sizes_gets_one_message(args, said):
    with pytest.raises(ValueError, match=said):
        check_layouts(torch.exp, args)


def test_random_state_is_left_alone():
    def state():
        return torch.get_rng_state().tolist(), random.getstate(), repr(numpy.random.get_state())

    before = state()
    check_layouts(
        torch.mul, lambda n: (randn(n), numpy.random.rand() + random.random()), examples=0
    )
    assert state() == before


FILE = """
    LEAST = 20

    def short(x): return x[:, :LEAST].sum(1)
    def raw(x): return (as_packed(x) if x.shape[1] > LEAST else x).exp()
    def dies(x): return os._exit(3) if x.shape[1] > LEAST and x.stride(1) > 1 else x + 1

    def calls():
        args = lambda m, n: (randn(m, n),)
        yield short, args, {}, {"reference": lambda x: x.sum(1)}
        yield raw, args
        yield dies, args
"""


@pytest.mark.slow
def test_from_a_file_with_replays_scripts_and_a_baseline(calls_file, command, run_script):
    words = "check", calls_file(FILE), "--examples=0", "--baseline=known.json"
    found = command(*words[:3], "--seed=1").findings
    assert sorted((f["op"], f["fault"][-12:]) for f in found) == [
        (op, "at m=1, n=21") for op in ("dies", "raw", "short")
    ]
    assert all(command(*shlex.split(f["replay"])[1:]).status == 1 for f in found)
    assert all(run_script(finding).returncode for finding in found)
    command(*words, "--seed=2", "--update-baseline", "--skip-ops=dies")
    again = command(*words, "--seed=3", "--skip-ops=dies")
    assert (again.status, {f["id"] for f in again.findings} < {f["id"] for f in found}) == (0, True)
    assert "any sizes but m=" in again.out
    calls_file(FILE.replace("20", "10**6"))
    assert not any(run_script(finding).returncode for finding in found)
