"""The suite follows Hypothesis's seed, profile and example database."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import drawing
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.suite.drawing import drawn

ONE_TEST = (
    "--pyargs",
    "stridecheck.conformance.suite",
    "--ops",
    "transpose",
    "-k",
    "test_op",
    "--out",
    "out",
)
PROFILES = """
from hypothesis import settings
settings.register_profile("few", max_examples=3, derandomize=True)
"""


def suite(*words):
    """Outside CI, where Hypothesis has a profile of its own."""
    plain = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    command = [Path(sys.executable).parent / "pytest", *ONE_TEST, *map(str, words)]
    ran = subprocess.run(command, env=plain, capture_output=True, text=True, check=False)
    assert Path("out/report.json").exists(), ran.stdout + ran.stderr
    return ran.returncode, json.loads(Path("out/report.json").read_text())["targets"][0]


def test_the_programs_of_a_test_all_differ_and_depend_on_the_seed_alone():
    vocabulary = replace(drawing.VOCABULARY, ops=("zeros",))
    first, again, other = (drawn(OpByOp(), vocabulary, False, 20, n, "zeros") for n in (1, 1, 2))
    assert (len({*map(repr, first)}), first) == (20, again)
    assert len({*map(repr, first + other)}) >= 38


@pytest.mark.slow
def test_they_cover_ops_and_layouts_as_the_seeded_search_does():
    programs = drawing.from_hypothesis(1, tests=8)
    assert len({*map(repr, programs)}) >= 0.95 * len(programs) == 0.95 * 640
    ours, theirs = map(drawing.coverage, (programs, drawing.seeded(1, 640)))
    assert len(ours) > 0.9 * len(theirs)
    assert drawing.distance(ours, theirs, part=1) < 0.05


@pytest.mark.slow
def test_hypothesiss_seed_fixes_the_programs_and_ours_wins(folder):
    theirs = suite("--hypothesis-seed", 5)[1]
    ours = suite("--seed", 5, "--hypothesis-seed", "any text")[1]
    assert (theirs["seeds"], theirs["ops"]) == ([5], ours["ops"])
    assert suite("--hypothesis-seed", 2**127)[1]["ops"] != ours["ops"]


@pytest.mark.slow
def test_a_profile_sets_the_number_of_programs_unless_we_are_told_it(folder):
    folder("conftest.py", PROFILES)
    run = suite("--hypothesis-profile", "few")[1]
    assert (run["programs"], run["seeds"]) == (3, [0])
    run = suite("--hypothesis-profile", "few", "--examples", 4, "--seed", 9, "-n", 1)[1]
    assert (run["programs"], run["seeds"]) == (4, [9])


@pytest.mark.slow
def test_a_case_that_failed_is_tried_first_until_it_passes(planted):
    target = ("--target", planted("if x.dim() == 5 and x.numel(): return y.clone()"))
    assert suite(*target, "--examples", 60, "--seed", 1)[0] == 1
    lucky = (*target, "--examples", 1, "--seed", 2)
    assert (suite(*lucky, "--lf")[0], suite(*lucky)[0]) == (1, 0)
    assert suite(*target, "--examples", 1)[0] == 1
    planted("pass")
    for programs in (2, 1):
        status, run = suite(*target, "--examples", 1)
        assert (status, run["programs"]) == (0, programs)
