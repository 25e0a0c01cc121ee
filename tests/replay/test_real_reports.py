"""Reports of real bugs in torch 2.13.0, and of none."""

import re
from pathlib import Path

import pytest
import torch

from tests import forked

FIXTURES = Path(__file__).parents[1] / "fixtures"
pytestmark = pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="2.13.0's bugs")


def posted(target):
    for path in sorted((FIXTURES / "reports_as_posted").glob("*.py")):
        if found := re.match(rf"# target: {target}, verdict: (\w+)", path.read_text()):
            yield pytest.param(path, found[1], id=path.stem)


def check(command, path, target, verdict):
    ran = command("replay", "--run", path)
    status, words = {"diverges": (1, "value"), "conforms": (0, "conforms")}[verdict]
    assert (ran.status, f": {words} on {target}" in ran.out) == (status, True), ran.out
    assert ("ran on the CPU" in ran.out) == ('"cuda"' in path.read_text())
    assert ("script:" in ran.out) == (verdict == "diverges")


@pytest.mark.parametrize(("path", "verdict"), list(posted("eager")))
def test_a_report_on_eager_gives_the_verdict_on_its_first_line(command, path, verdict):
    check(command, path, "eager", verdict)


@pytest.mark.slow
@pytest.mark.sampled(1)
@pytest.mark.parametrize(("path", "verdict"), list(posted("inductor")))
def test_so_does_each_on_inductor(command, path, verdict):
    check(command, path, "inductor", verdict)


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("custom_op_writes_view", 0, "conforms on export"),
        ("failing_assert_passes", 1, ":11: assert kernel.grad.stride() == kernel.stride()"),
        pytest.param(
            "builtin_layer_compiled",
            1,
            "raises on inductor: _transformer_encoder_layer_fwd",
            marks=[pytest.mark.slow, pytest.mark.release],
        ),
    ],
)
def test_what_no_interpreter_could_read(command, name, status, said):
    ran = command("replay", "--run", FIXTURES / "reports_to_run" / f"{name}.py")
    assert (ran.status, said in ran.out) == (status, True), ran.out


@pytest.mark.slow
@pytest.mark.release
def test_an_option_goes_into_the_minimal_case(command):
    ran = command("replay", "--run", FIXTURES / "reports_to_run" / "dynamic_option_dropped.py")
    assert (ran.status, "value on inductor(dynamic=True)" in ran.out) == (1, True), ran.out
    assert len(re.findall(r"^ +v\d = ", ran.out, re.MULTILINE)) <= 3
    [script] = Path("stridecheck-report").rglob("*.py")
    assert forked.script(script).returncode != 0


@pytest.mark.slow
def test_a_known_bug_gets_its_layer_and_its_link(command):
    path = FIXTURES / "reports_as_posted" / "write_through_disabled_dropout.py"
    ran = command("replay", "--run", path, "--target", "aot_eager_dynamic")
    assert ("also on aot_eager" in ran.out, "issues/195422" in ran.out) == (True, True), ran.out
