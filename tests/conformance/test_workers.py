import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stridecheck.conformance.programs.spec import TargetSpec

SEARCH = ("--ops", "transpose,view", "--examples", 16, "--seed", 0, "--jobs", 1)


@pytest.mark.parametrize(
    ("fault", "kind", "actual"),
    [
        ("os.abort()", "crash", "SIGABRT"),
        pytest.param("os._exit(3)", "crash", "status 3", marks=pytest.mark.slow),
        pytest.param("time.sleep(600)", "hang", "still running", marks=pytest.mark.slow),
    ],
)
def test_a_death_is_a_reduced_finding_and_the_run_goes_on(command, planted, fault, kind, actual):
    target = planted(f"if x.dim() == 3: {fault}")
    ran = command("run", "--target", target, *SEARCH, "--timeout", 0.5 if kind == "hang" else 30)
    [finding] = [finding for finding in ran.findings if finding["status"] == "new"]
    assert (ran.status, finding["kind"], finding["op"], finding["steps"]) == (
        1,
        kind,
        "transpose",
        1,
    )
    assert actual in finding["actual"]
    assert ran.report["targets"][0]["programs"] == 16


@pytest.mark.slow
def test_an_error_that_sticks_to_the_process_is_one_crash(command, folder):
    target = folder(
        "sticky.py",
        """
        import torch
        from stridecheck import Target

        failed = []

        def arange(*args, **kwargs):
            assert not failed, "device-side assert"
            return torch.arange(*args, **kwargs)

        def transpose(x, dim0, dim1):
            if x.storage_offset():
                failed.append(True)
                raise RuntimeError("device-side assert")
            return x.transpose(dim0, dim1)

        target = Target(library=torch, ops={"arange": arange, "transpose": transpose})
        """,
    )
    ran = command("run", "--target", target, *SEARCH)
    assert [(f["kind"], f["op"], f["status"]) for f in ran.findings] == [
        ("crash", "transpose", "new")
    ]
    assert "could no longer make a tensor: device-side assert" in ran.findings[0]["actual"]


def test_a_target_that_dies_while_loading_cannot_run(command, folder):
    ran = command("run", "--target", folder("dies.py", "import os\nos.abort()\n"))
    assert (ran.status, "while it was loading" in ran.err) == (2, True)


def test_a_compiler_that_did_nothing_is_not_a_pass(command, folder):
    target = folder(
        "idle.py",
        """
        import torch
        from stridecheck import Target
        target = Target(library=torch, compile=lambda program: program, proof=lambda: 0)
        """,
    )
    ran = command("run", "--target", target, "--ops", "clone", "--examples", 3, "--seed", 0)
    assert (ran.status, ran.report["targets"][0]["steps"]) == (2, 0)


def test_a_compiled_function_is_called_a_second_time(command, folder):
    target = folder(
        "stale.py",
        """
        import torch
        from stridecheck import Target

        def cached(program):
            results = []
            def call(*inputs):
                results.append(program(*inputs))
                return results[0]
            return call

        target = Target(library=torch, compile=cached, batch=4)
        """,
    )
    ran = command("run", "--target", target, "--ops", "clone", "--examples", 64, "--seed", 0)
    assert ran.status == 1
    assert all("second call" in f["cause"]["needs"] for f in ran.findings if f["status"] == "new")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_writes_a_partial_report_and_leaves_nothing(planted, tmp_path, stop):
    target = planted("open(f'worker-{os.getpid()}', 'w').close(); time.sleep(600)")
    (scratch := tmp_path / "tmp").mkdir()
    process = subprocess.Popen(
        [Path(sys.executable).with_name("stridecheck"), "run", "--target", target, "--timeout=600"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(tmp_path.glob("worker-*")):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 2
    assert json.loads(Path("stridecheck-report/report.json").read_text())["partial"]
    assert not [w for w in tmp_path.glob("worker-*") if Path("/proc", w.name[7:]).exists()]
    assert not list(scratch.iterdir())


def test_a_finding_that_eager_shares_is_blamed_on_the_reference(command, monkeypatch):
    # An eager that disagrees with the reference, in the same way as the target.
    demo, layers = TargetSpec("demo:transpose-is-view"), TargetSpec.layers
    monkeypatch.setattr(
        TargetSpec, "layers", lambda *a: [n._replace(spec=demo) for n in layers(*a)]
    )
    ran = command("run", "--target", demo.name, *SEARCH)
    assert (ran.status, {finding["status"] for finding in ran.findings}) == (1, {"reference"})
