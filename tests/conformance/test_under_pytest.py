import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stridecheck.conformance.harness.triage.baseline import load_baseline
from tests import forked

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent.parent
SUITE = ("--pyargs", "stridecheck.conformance.suite")
FEW = ("--ops", "transpose", "--examples", "12", "--seed", "3", "-k", "test_op or test_baseline")
WRONG = "if x.numel() and x.dtype == torch.int64: return y + 1"


def run(*words, **how):
    if words[0] == BIN / "pytest" and not how:
        return forked.python("-m", "pytest", *words[1:], safe_path=True)
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False, **how)


def findings(folder="stridecheck-report"):
    return json.loads(Path(folder, "report.json").read_text())["targets"][0]["findings"]


def test_a_failure_shows_the_program_and_a_replay_command_that_works(planted, command):
    ran = run(BIN / "pytest", *SUITE, *FEW, "--target", planted(WRONG), "--dtypes", "int64")
    assert ran.returncode == 1
    for part in (
        "value on planted.py",
        "transpose(x, 0, 0)",
        "expected:",
        "actual:",
        "seed:     3",
    ):
        assert part in ran.stdout
    replay = re.search(r"replay: +stridecheck (.*)", ran.stdout)[1]
    assert command(*shlex.split(replay)).status == 1


@pytest.mark.slow
def test_known_findings_are_expected_failures(planted):
    words = (BIN / "pytest", *SUITE, *FEW, "--target", planted(WRONG), "--dtypes", "int64")
    assert run(*words, "--baseline", "known.json", "--update-baseline").returncode == 0
    ran = run(*words, "--baseline", "known.json", "--out", "out")
    assert (ran.returncode, "2 xfailed" in ran.stdout) == (0, True)
    assert [finding["status"] for finding in findings("out")] == ["known"]
    planted(WRONG.replace("return y + 1", "return y.clone()"))
    ran = run(*words, "--baseline", "known.json", "-k", "test_baseline")
    assert (ran.returncode, "1 failed" in ran.stdout) == (1, True)


@pytest.mark.slow
def test_a_projects_own_options_and_modules_are_left_alone(folder):
    folder("conftest.py", "def pytest_addoption(parser): parser.addoption('--target')")
    for name in ("strategies.py", "reports/__init__.py", "conformance/__init__.py"):
        folder(name, "mine = True")
    folder(
        "test_mine.py",
        """
        import conformance, reports, strategies, sys
        def test_mine(request):
            assert conformance.mine and reports.mine and strategies.mine
            assert request.config.getoption("--target") == "x86"
            assert "stridecheck.reference_impl" not in sys.modules
        """,
    )
    assert run(BIN / "pytest", "--target", "x86").returncode == 0
    theirs_and_ours = ("--target", "x86", "--stridecheck-target", "meta")
    ran = run(sys.executable, "-m", "pytest", *SUITE, *FEW, *theirs_and_ours, "--fail-on", "never")
    assert (ran.returncode, "target meta" in ran.stdout) == (0, True), ran.stdout + ran.stderr


@pytest.mark.slow
def test_a_lone_surrogate_travels_under_xdist(planted):
    target = planted("if x.dim() == 2: raise RuntimeError('bad \\udc80 byte')")
    ran = run(BIN / "pytest", *SUITE, *FEW, "--target", target, "-n", 1)
    assert (ran.returncode, "INTERNALERROR" in ran.stdout) == (1, False), ran.stdout
    assert "bad \udc80 byte" in findings()[0]["actual"]


@pytest.mark.slow
def test_an_op_with_only_its_refusals_compared_is_no_pass(planted):
    ran = run(BIN / "pytest", *SUITE, *FEW, "--target", planted("raise NotImplementedError"))
    assert (ran.returncode, "no result was compared for transpose" in ran.stdout) == (2, True)


@pytest.mark.slow
def test_an_empty_shard_passes_and_has_a_report(folder):
    ran = run(BIN / "pytest", *SUITE, "--ops", "t", "--seed", 1, "--shard", "39/40", "--out", "out")
    assert (ran.returncode, findings("out")) == (0, []), ran.stdout


@pytest.mark.slow
def test_an_unknown_target_is_one_message(folder):
    ran = run(BIN / "pytest", *SUITE, "--target", "eagre")
    assert (ran.returncode, (ran.stdout + ran.stderr).count("did you mean 'eager'")) == (2, 1)


@pytest.mark.slow
def test_findings_travel_from_a_socket_worker_in_another_folder(folder, tmp_path):
    serve = (
        "import execnet.gateway_base as g, execnet.script.socketserver as s;"
        "s.execmodel = g.get_execmodel('thread');"
        "sock = s.bind_and_listen('127.0.0.1:0', s.execmodel);"
        "print(sock.getsockname()[1], flush=True); s.startserver(sock)"
    )
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with subprocess.Popen(
        [sys.executable, "-c", serve], cwd=elsewhere, stdout=subprocess.PIPE
    ) as far:
        try:
            worker = f"socket=127.0.0.1:{int(far.stdout.readline())}//chdir={elsewhere}"
            demo = ("--target", "demo:transpose-is-view", "--out=out")
            ran = run(BIN / "pytest", *SUITE, *FEW, *demo, "-d", "--tx", worker, timeout=300)
        finally:
            far.kill()
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert findings("out")
    assert all(Path("out", f[key]).is_file() for f in findings("out") for key in ("case", "repro"))
    assert not list(elsewhere.rglob("report.json"))


PLANTED_IN_TORCH = """
import torch

for home in (torch, torch.Tensor):
    def wrong(*args, right=getattr(home, "{op}", None), **kwargs):
        x, y = args[0], right(*args, **kwargs)
        return {fault} if x.dim() == 2 and y.numel() > 1 else y

    setattr(home, "{op}", wrong)
"""
SPREAD = "y.new_empty(*y.shape, 2)[..., 0]"


@pytest.mark.sampled(1)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "op", "kind", "fault"),
    [
        ("meta", "roll", "stride", SPREAD),
        ("fake", "roll", "stride", SPREAD),
        ("functionalize", "unfold", "value", "y.flip(-1)"),
    ],
)
def test_the_builtin_baseline_does_not_excuse_another_fault(folder, target, op, kind, fault):
    listed = load_baseline("builtin").targets[target]
    assert any(entry.id.startswith(f"{kind}-{op}-") for entry in listed)
    folder("plant.py", PLANTED_IN_TORCH.format(op=op, fault=fault))
    ran = run(
        *(BIN / "pytest", *SUITE, "--target", target, "--baseline", "builtin"),
        *("--import", "plant", "--ops", op, "--seed", 0, "-k", "test_op"),
    )
    new = {(f["kind"], f["op"]) for f in findings() if f["status"] == "new"}
    assert (ran.returncode, (kind, op) in new) == (1, True), ran.stdout


@pytest.mark.slow
def test_two_sigterms_leave_a_partial_report_and_nothing_else(planted, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    target = planted("open('waiting', 'w').close(); time.sleep(600)")
    words = [
        "--pyargs",
        "stridecheck.conformance.suite",
        f"--target={target}",
        "--out=out",
        "--timeout=600",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "pytest", *words, "--examples=2", "--seed=1"],
        env=os.environ | {"TMPDIR": str(scratch)},
    )
    while not Path("waiting").exists():
        assert process.poll() is None
        time.sleep(0.05)
    for _ in range(2):
        process.terminate()
        time.sleep(0.05)
    assert (process.wait(), json.loads(Path("out/report.json").read_text())["partial"]) == (2, True)
    assert not list(scratch.iterdir())
