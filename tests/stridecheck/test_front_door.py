import doctest
import os
import pty
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import stridecheck

OURS = {"conformance", "reference_impl", "reports", "strategies"}
LIBRARIES = {"torch", "hypothesis", "msgspec", "rich", "numpy", "pytest"}
REPORT = Path(__file__).parents[1] / "fixtures" / "report-format-1.json"
DEMO = ("--target", "demo:expand-is-repeat", "--ops", "expand", "--examples", "16", "--seed", "0")


def python(*words, **how):
    return subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, check=False, **how
    )


def without(modules, *words):
    """The command, where these modules are not installed."""
    code = f"import sys, runpy; sys.modules.update(dict.fromkeys({modules}));"
    return python("-c", code + "runpy.run_module('stridecheck', run_name='__main__')", *words)


# That one cannot be undone, so tests/triton runs its example.
@pytest.mark.parametrize("name", sorted({*stridecheck.__all__} - {"triton_on_cpu"}))
def test_each_name_has_an_example_that_runs(name):
    value = getattr(stridecheck, name)
    test = doctest.DocTestParser().get_doctest(value.__doc__, {"__name__": name}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, attempted > 1) == (0, True)


def test_it_is_typed():
    assert (files("stridecheck") / "py.typed").is_file()


@pytest.mark.parametrize("module", ["stridecheck", "stridecheck.pytest_plugin"])
def test_importing_it_loads_nothing_else(module):
    loaded = python("-c", f"import sys, {module}; print(*sys.modules)").stdout.split()
    assert module in loaded
    assert not ({f"stridecheck.{name}" for name in OURS} | LIBRARIES - {"pytest"}) & set(loaded)


def test_the_process_that_runs_a_check_leaves_torch_to_its_workers():
    modules = "stridecheck.cli.check, stridecheck.conformance.calls.checker"
    loaded = python("-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert ("stridecheck.cli.check" in loaded, "torch" in loaded) == (True, False)


def test_merging_needs_only_jinja_and_reads_the_saved_folder(folder):
    folder("pyproject.toml", "[tool.stridecheck]\nout = 'merged'\ntarget = ['mylib']\n")
    ran = without(LIBRARIES, "report", str(REPORT))
    assert (ran.returncode, ran.stderr) == (1, "")
    assert "compiler: diverges" in ran.stdout
    assert Path("merged/report.html").is_file()


def test_explaining_needs_nothing():
    ran = without(LIBRARIES | {"jinja2"}, "explain", "torch.zeros(2, 3).t().view(6)")
    assert (ran.returncode, "cannot be a view" in ran.stdout) == (0, True)


def test_a_project_keeps_its_bare_folders_that_have_the_names_of_ours(folder):
    for name in OURS:
        folder(f"{name}/momentum.py", "mine = True")
    script = f"""
        from stridecheck import explain, programs
        import {", ".join(f"{name}.momentum" for name in OURS)}
        print(all(m.momentum.mine for m in [{", ".join(OURS)}]))
    """
    ran = python(folder("script.py", script))
    assert ran.stdout == "True\n", ran.stderr


def test_a_pipe_gets_whole_plain_lines_and_text_is_not_markup(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    out = "[bold]a :smile: [red]" + "long " * 40 + "name"
    ran = command("run", *DEMO, "--out", out)
    assert f"Report: {out}/report.html" in ran.out.splitlines()
    assert "\x1b" not in ran.out + ran.err


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_turned_off(folder, setting, coloured):
    ours, theirs = pty.openpty()
    kept = {key: value for key, value in os.environ.items() if "COLOR" not in key}
    case = folder("case.py", "torch.zeros(2).t()")
    subprocess.run(
        [sys.executable, "-m", "stridecheck", "replay", case],
        stdout=theirs,
        env=kept | {"TERM": "xterm"} | setting,
        check=True,
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert (b"conforms" in shown, b"\x1b[" in shown) == (True, coloured)
