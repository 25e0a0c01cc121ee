"""Findings that a target shares with the layer below it, and those that upstream knows of."""

import re
from pathlib import Path

import pytest

from stridecheck.conformance.harness.triage.baseline import BUILTIN, load_baseline

ROOT = Path(__file__).parents[2]
LAYERED = """
import dataclasses, torch
from stridecheck.conformance.targets.builtin import functionalize

def wrapped(program):
    function = torch.func.functionalize(program)
    return lambda *inputs: spoil(function(*inputs), inputs)

def spoil(result, inputs):
    {}
    return result

target = dataclasses.replace(functionalize.target, compile=wrapped, built_on="functionalize")
"""
UNFOLD = "import torch\nx = torch.arange(1, 3)\ndef f(x):\n    x.unfold(0, 1, 2).fill_(0)\nf(x)"
SEARCH = ("--ops", "unfold,fill_", "--dtypes", "int64", "--examples", 60, "--seed", 1, "--jobs", 1)
BACKENDS = """
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.backends.debugging import aot_eager
from stridecheck import backend_target

def careless(graph, inputs):
    for node in graph.graph.nodes:
        if node.target == "neg" or node.target is torch.neg:
            node.target = "abs" if node.op == "call_method" else torch.abs
    graph.recompile()
    return aot_eager(graph, inputs)

passing = backend_target(aot_autograd(fw_compiler=lambda graph, _: graph.forward))
planted = backend_target(careless)
"""


def failing(ran):
    return [f for f in ran.findings if f["status"] not in ("tolerated", "inherited")]


@pytest.mark.slow
def test_what_is_inherited_is_marked_and_fails_until_it_is_allowed(command, folder):
    run = ("run", "--target", folder("mine.py", LAYERED.format("pass")), *SEARCH)
    ran = command(*run)
    assert (ran.status, {f["also_on"] for f in failing(ran)}) == (1, {"functionalize"})
    assert "issues/198102" in ran.out
    assert "add --allow inherited" in ran.out
    assert re.match(r"Failed: (\d+) findings? on mine.py; \1 also on", ran.out.splitlines()[-1])
    ran = command(*run, "--allow", "inherited")
    assert (ran.status, failing(ran), ran.out.splitlines()[-1][:7]) == (0, [], "Passed:")
    assert "inherited" in {finding["status"] for finding in ran.findings}


@pytest.mark.slow
def test_a_bug_on_top_of_an_inherited_one_is_the_targets_own(command, folder):
    worse = "[x.masked_fill_(x == 0, 77) for x in inputs if x.is_contiguous() and x.any() == 0]"
    case, target = folder("case.py", UNFOLD), folder("mine.py", LAYERED.format(worse))
    ran = command("replay", case, "--target", target)
    assert (ran.status, "also on" in ran.out) == (1, False)
    ran = command("replay", case, "--target", folder("same.py", LAYERED.format("pass")))
    assert (ran.status, "also on functionalize" in ran.out) == (1, True)
    ran = command("run", "--target", target, *SEARCH, "--allow", "inherited")
    assert (ran.status, {f["also_on"] for f in failing(ran)}) == (1, {""})


def test_a_layer_that_is_not_built_in_is_refused(command, folder):
    target = folder("mine.py", LAYERED.format("pass").replace('on="functionalize"', 'on="aot"'))
    ran = command("run", "--target", target)
    assert (ran.status, "unknown built_on 'aot'" in ran.err) == (2, True)


def test_a_device_shares_eagers_bug(command):
    posted = ROOT / "tests/fixtures/reports_as_posted/avg_pool3d_into_strided_out.py"
    ran = command("replay", posted, "--target", "device:cpu")
    assert (ran.status, "also on eager" in ran.out) == (1, True)


@pytest.mark.slow
def test_a_devices_samples_share_eagers_bugs_and_links(command):
    check = ("check", "torch", "--target", "device:cpu", "--ops", "kron")
    ran = command(*check)
    marks = {(f["also_on"], f["link"][-5:]) for f in ran.findings}
    assert (ran.status, marks) == (1, {("eager", "54135")})
    assert "with torch.device('cpu'):" in ran.out
    assert command(*check, "--allow", "inherited").status == 0


@pytest.mark.slow
def test_a_back_ends_own_fault_comes_first_and_the_rest_are_aot_eagers(command, folder):
    folder("mine.py", BACKENDS)
    search = ("--ops", "unfold,fill_,neg", "--dtypes", "int64", "--examples", 24, "--seed", 1)
    ran = command("run", "--target", "mine.py:passing", *search)
    assert (ran.status, {f["also_on"] for f in ran.findings}) == (1, {"aot_eager"})
    case = "import torch\nx = torch.zeros(1).expand(2)\ndef f(x):\n    x[::2].fill_(1)\nf(x)"
    ran = command("replay", folder("case.py", case), "--target", "mine.py:passing")
    assert (ran.status, "also on aot_autograd" in ran.out) == (1, True)
    first, *rest = command("run", "--target", "mine.py:planted", *search).findings
    assert (first["op"], first["also_on"], rest[-1]["also_on"]) == ("neg", "", "aot_eager")
    assert "**also on aot_eager**" in Path("stridecheck-report/report.md").read_text()


def test_the_baselines_and_the_findings_page_have_the_same_links():
    page = (ROOT / "docs/findings.md").read_text()
    listed = set(re.findall(r"\((https://\S+/issues/\d+)\)", page))
    carried = {e.link for entries in load_baseline(BUILTIN).targets.values() for e in entries}
    assert carried - {""} == listed
