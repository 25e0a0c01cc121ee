"""The flag works wherever it is given, and a run that could not do its work does not pass."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

FLAG = ("--check-layouts", "pkg", "--examples", "0")
TWO_FUNCTIONS = """
import time, torch
def first(x): return x * 2
def second(x): return x * 3
"""
CALLS_BOTH = """
import pkg, torch
def test_it():
    pkg.first(torch.randn(3, 4))
    pkg.second(torch.randn(3, SIZE))
SIZE = 4
"""
ADDS_THE_FLAG = "def pytest_load_initial_conftests(args): args += ['--check-layouts=pkg']"


@pytest.fixture
def right(folder):
    folder("pkg.py", TWO_FUNCTIONS)
    folder("test_pkg.py", CALLS_BOTH)
    return folder


@pytest.mark.sampled(2)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "env"),
    [
        (["@args.txt"], {}),
        (["@outer.txt", "-n", "1"], {}),
        ([], {"PYTEST_ADDOPTS": "@args.txt"}),
        (["-c", "other.ini"], {}),
        (["-p", "adding"], {"PYTHONPATH": "."}),
    ],
)
def test_the_flag_is_taken_from_wherever_pytest_takes_options(run, small, words, env):
    small("args.txt", "\r\n".join(FLAG))
    small("outer.txt", "@args.txt\n")
    small("other.ini", "[pytest]\naddopts = --check-layouts pkg --examples 0")
    small("adding.py", ADDS_THE_FLAG)
    ran = run(*words, env=env)
    assert (ran.status, [finding["op"] for finding in ran.findings]) == (1, ["double"]), ran.out


def test_a_projects_callbacks_run_as_often_as_without_us(run, folder):
    folder(
        "conftest.py",
        "def pytest_addoption(parser): parser.addoption('--seed', type=lambda s: print('read', s))",
    )
    alone = run("--seed=1", "--co", "-s", "-p", "no:stridecheck").out.count("read ")
    assert alone > 0
    for more in ((), FLAG):
        assert run("--seed=1", "--co", "-s", *more).out.count("read ") == alone


@pytest.mark.sampled(2)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "said"),
    [
        ("stridecheck.conformance.calls.subject", "outline_of", "second: stridecheck failed on it"),
        (
            "stridecheck.conformance.calls.recording.entry_points",
            "EntryPoints.entered",
            "ZeroDivisionError while recording",
        ),
        (
            "stridecheck.conformance.calls.recording.keeper",
            "Keeper._copied",
            "second: stridecheck failed on it",
        ),
        (
            "stridecheck.conformance.calls.recording.recorder",
            "Recorder.__init__",
            "no call could be recorded",
        ),
        ("stridecheck.conformance.calls.recording.spool", "Spool._add", "a call could not be kept"),
    ],
)
def test_an_error_of_ours_exits_2_and_the_tests_still_run(run, right, module, name, said):
    right(
        "site/sitecustomize.py",
        f"""
        from importlib.machinery import SourceFileLoader as Loader
        def planting(loader, home, execute=Loader.exec_module):
            execute(loader, home)
            if home.__name__ == {module!r}:
                def broken(*args, real=home.{name}):
                    if "second" in repr(args) or {"__init__" in name}: 1 / 0
                    return real(*args)
                home.{name} = broken
        Loader.exec_module = planting
        """,
    )
    ran = run(*FLAG, env=(env := {"PYTHONPATH": str(Path("site").resolve())}))
    assert (ran.status, "1 passed" in ran.out, said in ran.out) == (2, True, True), ran.out
    if said.startswith("second"):
        assert run(*FLAG, "--skip-ops", "second", env=env).status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slow", "words", "said"),
    [
        ("first(x): time.sleep(0.4);", ("--time", 4), "second: there was no time left"),
        ("second(x): time.sleep(2);", ("--timeout", 1), "second: it is too slow"),
    ],
)
def test_a_function_that_there_was_no_time_for_is_no_pass(run, right, slow, words, said):
    right("pkg.py", TWO_FUNCTIONS.replace(slow.partition(" ")[0], slow))
    ran = run(*FLAG, "--jobs", 1, *words)
    assert (ran.status, said in ran.out) == (2, True), ran.out


@pytest.mark.slow
def test_a_call_that_there_is_no_room_for_is_named_and_the_tests_still_run(run, right):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    right("test_pkg.py", CALLS_BOTH.replace("= 4", "= 2**18"))
    ran = run(*FLAG, preexec_fn=little_room)
    assert (ran.status, "1 passed" in ran.out, "INTERNAL" in ran.out) == (2, True, False), ran.out
    assert "second: the temporary folder had no room to record it" in ran.out
    assert ran.targets[0]["ops"]["first"]["compared"]


@pytest.mark.slow
def test_the_tests_run_where_no_temporary_folder_can_be_made(run, right):
    right("conftest.py", "import tempfile; tempfile.tempdir = 'gone'")
    ran = run(*FLAG)
    assert (ran.status, "1 passed" in ran.out) == (2, True), ran.out
    assert "could not record the calls of first, second" in ran.out


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def processes_of(scratch):
    def has_it(path):
        try:
            return os.fsencode(scratch) in path.read_bytes()
        except OSError:
            return False

    return [path for path in Path("/proc").glob("[0-9]*/environ") if has_it(path)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("send", "stop", "during"),
    [
        (os.kill, signal.SIGTERM, "check"),
        (os.killpg, signal.SIGHUP, "check"),
        (os.kill, signal.SIGKILL, "check"),
        (os.killpg, signal.SIGTERM, "tests"),
    ],
)
def test_a_stopped_pytest_leaves_only_a_partial_report(right, tmp_path, send, stop, during):
    (scratch := tmp_path / "tmp").mkdir()
    waits = "in_check" if during == "check" else "not in_check"
    right(
        "pkg.py",
        f"""
        import sys, tempfile, time
        in_check = "stridecheck.conformance.calls.recording.subject" in sys.modules
        def first(x): return x.view(-1)
        def second(x):
            if {waits}: tempfile.mkstemp(prefix="waiting"); time.sleep(600)
            return x * 2
        """,
    )
    process = subprocess.Popen(
        [Path(sys.executable).with_name("pytest"), *FLAG, "--jobs=1"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    eventually(lambda: list(scratch.rglob("waiting*")))
    send(process.pid, stop)
    out = process.communicate()[0]
    eventually(lambda: not processes_of(scratch))
    assert "Traceback" not in out
    assert not [path for path in scratch.iterdir() if not path.name.startswith("waiting")]
    if during == "check":
        report = json.loads(Path("stridecheck-report/report.json").read_text())
        assert (report["partial"], report["targets"][0]["findings"][0]["op"]) == (True, "first")
    if during == "check" and stop != signal.SIGKILL:
        assert (process.returncode, "raises-first" in out) == (1, True)
