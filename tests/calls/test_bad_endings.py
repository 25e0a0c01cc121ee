"""However `check` ends, its findings are kept, and no page claims a pass."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from stridecheck.reports import output

COMMAND = Path(sys.executable).with_name("stridecheck")
RIGHT = "def calls(): yield torch.sin, (randn(3, 4),)"
FIVE_WRONG = """
def calls():
    for name in "abcde":
        def fn(x): return x.view(-1)
        fn.__name__ = name
        yield fn, (randn(3, 4),)
"""
WRONG_THEN_WAITS = """
time.sleep(0.5)  # so that the second signal comes while the scripts are being written
def flat(x): return x.view(-1)
def waits(x): open("waiting", "w").close(); time.sleep(600)
def calls(): yield from ((fn, (randn(3, 4),)) for fn in (flat, waits))
"""


def claims_a_pass():
    pages = [p.read_text() for p in Path("stridecheck-report").glob("*.*")]
    claims = ("Passed", '"verdict": "conforms"', 'value="conforms"')
    return any(claim in page for claim in claims for page in pages)


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_two_quick_signals_keep_the_finding_and_leave_nothing(calls_file, tmp_path, stop):
    (scratch := tmp_path / "tmp").mkdir()
    process = subprocess.Popen(
        [COMMAND, "check", calls_file(WRONG_THEN_WAITS), "--jobs=1", "--examples=0"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    )
    while not Path("waiting").exists():
        assert process.poll() is None
        time.sleep(0.05)
    for _ in range(2):
        os.killpg(process.pid, stop)
        time.sleep(0.25)
    out = process.communicate()[0]
    assert (process.returncode, "raises-flat" in out, "Traceback" in out) == (1, True, False)
    report = json.loads(Path("stridecheck-report/report.json").read_text())
    [finding] = report["targets"][0]["findings"]
    assert (report["partial"], "def call" in finding["script"]) == (True, True)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        ["check", "broken.py"],
        ["check", "kernels.py", "--baseline", "missing.json"],
        ["run", "--target", "nonesuch"],
        ["report", "missing"],
    ],
)
def test_a_run_that_cannot_start_leaves_no_pass(command, calls_file, words):
    before = command("check", calls_file(RIGHT), "--examples", 0)
    assert (before.status, claims_a_pass()) == (0, True)
    calls_file("def calls(:", "broken.py")
    ran = command(*words)
    assert (ran.status, claims_a_pass()) == (2, False)
    assert ran.report["targets"][0]["ops"] == before.report["targets"][0]["ops"]
    assert "of an earlier run" in Path("stridecheck-report/report.html").read_text()
    assert command("report", "stridecheck-report", "--out", "merged").status == 2


def test_a_report_can_still_be_rendered_again_in_its_own_folder(command, calls_file):
    command("check", calls_file(RIGHT), "--examples", 0)
    assert (command("report", "stridecheck-report").status, claims_a_pass()) == (0, True)


def test_a_full_disk_prints_every_finding_and_leaves_no_pass(command, calls_file, monkeypatch):
    command("check", calls_file(RIGHT), "--examples", 0)
    file = calls_file(FIVE_WRONG)
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    monkeypatch.setattr(
        output, "tempfile", type("Full", (), {"TemporaryFile": lambda dir: full_disk()})
    )
    ran = command("check", file, "--examples", 0)
    assert (ran.status, "No space left" in ran.err, claims_a_pass()) == (2, True, False)
    assert (ran.out.count("x.t().contiguous().t()"), "Report:" in ran.out) == (5, False)


@pytest.mark.slow
def test_a_long_temporary_folder_works(calls_file, tmp_path):
    (scratch := tmp_path / ("x" * 120)).mkdir()
    for words in (["check", calls_file(RIGHT)], ["run", "--examples=5"]):
        ran = subprocess.run([COMMAND, *words], env=os.environ | {"TMPDIR": str(scratch)})
        assert (ran.returncode, list(scratch.iterdir())) == (0, [])


def test_a_lone_surrogate_may_be_in_a_name(command, calls_file, run_script):
    file = calls_file(
        r"""
        def fn(xs): return xs["\udc80"].view(-1)
        fn.__name__ = "a\ud800"
        def calls(): yield fn, ({"\udc80": randn(3, 4)},)
        """
    )
    words = ("check", file, "--examples", 0, "--baseline", "known.json")
    [finding] = command(*words, "--update-baseline").findings
    assert (finding["op"], command(*words).status) == ("a\ud800", 0)
    assert command("check", file, "--only", f"stridecheck-report/{finding['case']}").status == 1
    assert "view size" in run_script(finding).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory")
def test_running_out_of_memory_is_not_called_our_bug(command, calls_file):
    source = """
        import resource
        used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (used + 2**27, used + 2**27))
        def calls(): yield torch.sin, (randn(1).expand(2**13, 2**13),)
        """
    ran = command("check", calls_file(source))
    assert (ran.status, "ran out of memory" in ran.err, "Traceback" in ran.err) == (2, True, False)
