"""Under `--check-layouts`, every file is as the tests left it."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PACKAGE = """
import ctypes, logging, os, shutil, sqlite3, subprocess, tempfile
from pathlib import Path
import numpy, torch

logging.basicConfig(filename="import.log", level="INFO", force=True, format="%(message)s")
shutil.rmtree("made", ignore_errors=True)
os.makedirs("made")
Path("made/stamp").write_text("imported")
torch.save(0, "made/zero.pt")
numpy.zeros(2).tofile("table")
TABLE = numpy.memmap("table", "float64")

def constant(x): torch.save(x * 2, "last.pt"); return x * 2
def named(x): Path(os.environ["OUT"]).write_text(str(x.stride())); return x * 2
def appends(x):
    with open("history", "a") as file: file.write("call")
    return x * 2
def deletes(x): Path("kept").unlink(missing_ok=True); return x * 2
def renames(x): os.replace("kept", "moved"); return x * 2
def clears(x): shutil.rmtree("made", ignore_errors=True); return x * 2
def locks(x): os.chmod("kept", 0o400); return x * 2
def swallows(x):
    try: numpy.save("cache.npy", x.numpy())
    except OSError: pass
    return torch.from_numpy(numpy.load("cache.npy"))
def shells(x): subprocess.run("echo call >> shell", shell=True, check=True); return x * 2
def stores(x):
    with sqlite3.connect("rows.db") as db:
        db.execute("create table if not exists t(a)"); db.execute("insert into t values (1)")
    return x * 2

def dumps_odd_layouts(x):
    if not x.is_contiguous(): torch.save(x, "kept")
    return x * 2
def logs(x): logging.info("call"); TABLE[0] += 1; return x.view(-1)
def uses_a_temporary_file(x):
    with tempfile.TemporaryDirectory() as folder:
        torch.save(x.contiguous().clone(), folder + "/x")
        return torch.load(folder + "/x")

def exports(x): torch.jit.save(torch.jit.script(torch.nn.ReLU()), "model.pt"); return x * 2
def in_c(x):
    libc = ctypes.CDLL(None)
    libc.fopen.restype = ctypes.c_void_p
    file = ctypes.c_void_p(libc.fopen(b"native", b"a"))
    libc.fputs(b"call", file); libc.fclose(file)
    return x * 2
"""
TESTS = """
import os, pathlib, pkg, torch
pathlib.Path("collected").open("a").write("once")

def test_each(monkeypatch):
    monkeypatch.setenv("OUT", "named")
    for name in os.environ["FUNCTIONS"].split():
        pathlib.Path("kept").write_text("mine")
        getattr(pkg, name)(torch.arange(12.0).view(3, 4))
    pathlib.Path("kept").write_text("mine")
    pathlib.Path("made").mkdir(exist_ok=True)
    pathlib.Path("made/result").write_text("mine")
"""
# Notes each file once the tests have ended, and before the check begins.
CONFTEST = """
import json, os, pathlib, pytest

def files():
    paths = [p for p in pathlib.Path().rglob("*") if "stridecheck-report" not in p.parts]
    return {str(p): [p.stat().st_mode, p.is_file() and [p.stat().st_mtime_ns, p.read_bytes()]] for p in paths}

@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish():
    before = files()
    yield
    print("\\nchanged:", sorted(p for p in before | files() if before.get(p) != files().get(p)))
"""  # noqa: E501
# It stands for an old kernel, or another system.
NO_LANDLOCK = """
import stridecheck.conformance.calls.recording.landlock as landlock
landlock.write_only_beneath = lambda folders: False
"""
WRITERS = "constant named appends deletes renames clears locks swallows"
CHECKED = "dumps_odd_layouts logs uses_a_temporary_file"


def has_landlock():
    code = "from stridecheck.conformance.calls.recording.landlock import *"
    code += "; exit(not write_only_beneath([]))"
    return not subprocess.run([sys.executable, "-c", code], check=False).returncode


@pytest.mark.parametrize("guard", ["kernel", "Python only"])
def test_no_file_changes(run, folder, guard, tmp_path_factory):
    functions = f"{WRITERS} {CHECKED} shells stores"
    env = {"PYTHONDONTWRITEBYTECODE": ""}
    if guard == "kernel":
        if not has_landlock():
            pytest.skip("this kernel has no Landlock")
        functions += " exports in_c"
    else:
        (site := tmp_path_factory.mktemp("site")).joinpath("sitecustomize.py").write_text(
            NO_LANDLOCK
        )
        env["PYTHONPATH"] = str(site)
    for name, text in {"pkg": PACKAGE, "test_pkg": TESTS, "conftest": CONFTEST}.items():
        folder(f"{name}.py", text)
    words = ("--check-layouts", "pkg", "--examples", 0, "-p", "no:cacheprovider")
    ran = run(*words, env=env | {"FUNCTIONS": functions})
    assert ("changed: []" in ran.out, "1 passed" in ran.out) == (True, True), ran.out
    [target] = ran.targets
    assert target["environment"]["file guard"] == guard
    assert {op for op, tally in target["ops"].items() if tally["compared"]} == {*CHECKED.split()}
    assert (ran.status, [finding["op"] for finding in ran.findings]) == (1, ["logs"])
    reasons = {note.partition("@")[0]: note for note in target["notes"]}
    assert reasons.keys() >= {*functions.split()} - {*CHECKED.split()}
    assert all("it writes to a file" in reasons[name] for name in WRITERS.split())
    assert "dumps_odd_layouts: it writes to a file: kept" in target["notes"]
    assert Path("history").read_text() == "call"


def test_a_known_call_that_now_writes_a_file_is_not_checked(run, folder):
    source = "import torch\ndef right(x): return x * 2\ndef flat(x): return x.view(-1)"
    folder("pkg.py", source)
    calls = "pkg.right(x := torch.randn(3, 4)), pkg.flat(x)"
    folder("test_pkg.py", f"import pkg, torch\ndef test_it(): {calls}")
    words = ("--check-layouts", "pkg", "--examples", 0, "--baseline", "known.json")
    assert run(*words, "--update-baseline").status == 0
    folder("pkg.py", source.replace("flat(x):", "flat(x): torch.save(x, 'last.pt');"))
    ran = run(*words)
    states = {entry["state"] for entry in ran.targets[0]["baseline"]}
    assert (ran.status, states) == (0, {"not checked"}), ran.out
