import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests import forked

PROJECT = Path(__file__).parents[1] / "fixtures" / "project"
WRONG = {
    "plain": "test_plain",
    "decorated": "test_decorated",
    "wrapped": "test_decorated",
    "patched": "test_patched",
    "rare_option": "test_options[7]",
    "scaler": "test_closure",
    "aborts": "test_aborts",
    "Flattening": "test_module",
    "Flattening.encode": "test_module",
    "Doubling": "test_function",
    "tripling": "test_custom_op",
}
FLAG = ("--check-layouts", "kernels")


def test_a_finding_names_its_function_and_test_and_fails_the_run_but_not_the_test(run, small):
    ran = run("--check-layouts", "pkg", "--examples", 0)
    assert (ran.status, [(f["op"], f["test"]) for f in ran.findings]) == (
        1,
        [("double", "test_pkg.py::test_it")],
    ), ran.out
    for part in ("1 passed", "x.t().contiguous().t()", "test:     test_pkg.py::test_it"):
        assert part in ran.out


@pytest.mark.slow
def test_a_project_is_checked_and_left_undisturbed(run, tmp_path, command):
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    alone, seen = run(), Path("seen.txt").read_text()
    ran = run(*FLAG, "--out", "the project's own")
    assert (alone.status, ran.status, "22 passed" in ran.out) == (0, 1, True), ran.out
    assert Path("seen.txt").read_text() == seen
    assert Path("saved.txt").read_text() == str([[1.0] * 3] * 2)
    assert {f["op"]: f["test"].rpartition("::")[2] for f in ran.findings} == WRONG
    assert {f["status"] for f in ran.findings} == {"new"}

    checked = {op for op, tally in ran.targets[0]["ops"].items() if tally["compared"]}
    right = {"careful", "in_a_thread", "add_noise_", "describe", "Stack", "WarmingUp", "Careful"}
    assert checked == {*WRONG, *right}
    for left_out in (
        "takes_a_generator, as it fails outside its test",
        "rows, as it is a generator",
        "refusing, as it was being traced or transformed",
        "launch, as it is handed a tensor's strides",
        "save, as it writes to a file",
        "careful, as it holds over 128 MiB",
    ):
        assert left_out in ran.out

    by_op = {finding["op"]: finding for finding in ran.findings}
    for op in ("patched", "Flattening"):  # with a patch, and with a class of the test's
        assert script_status(by_op[op]["script"]) == (1, True)
    wrong = Path("kernels/wrong.py")
    source = wrong.read_text()
    wrong.write_text(source.replace("x.view(-1)", "x.flatten()"))
    assert script_status(by_op["Flattening"]["script"])[0] == 0
    refused = command("replay", f"stridecheck-report/{by_op['scaler']['case']}")
    assert (refused.status, by_op["scaler"]["replay"] in refused.err) == (2, True)
    again = run(*shlex.split(by_op["scaler"]["replay"])[1:])
    assert (again.status, [f["id"] for f in again.findings]) == (1, [by_op["scaler"]["id"]])


def script_status(script):
    """Where stridecheck cannot be imported."""
    Path("script.py").write_text(script)
    ran = forked.script("script.py")
    return ran.returncode, "call(laid_out=True)" in ran.stderr or "expected" in ran.stdout


@pytest.mark.slow
def test_a_baseline_holds_under_xdist_for_new_sizes_and_excuses_no_other_bug(run, small):
    small("other.py", "def triple(x): return x * 3")
    small("test_other.py", "import torch, other\ndef test_it(): other.triple(torch.randn(2, 3))")
    words = ("--check-layouts=pkg", "--check-layouts=other", "--baseline", "known.json")
    assert run(*words, "--update-baseline").status == 0
    small("test_pkg.py", Path("test_pkg.py").read_text().replace("6, 20", "21, 30"))
    ran = run(*words, "-n", 2, "--import-mode=importlib", "-o", "pythonpath=.")
    assert (ran.status, {f["status"] for f in ran.findings}) == (0, {"known"}), ran.out
    small("other.py", "def triple(x): return x.view(-1) * 3")
    ran = run(*words)
    assert (ran.status, [f["op"] for f in ran.findings if f["status"] == "new"]) == (1, ["triple"])


@pytest.mark.slow
def test_a_hang_is_a_finding_and_time_is_bounded(run, small):
    small("pkg.py", "def double(x):\n    while x.storage_offset(): pass\n    return x * 2")
    ran = run("--check-layouts", "pkg", "--timeout", 1, "--examples", 0)
    assert (ran.status, [f["kind"] for f in ran.findings]) == (1, ["hang"]), ran.out
    ran = run("--check-layouts", "pkg", "--time", 1e-9)
    assert (ran.status, "double, as there was no time left" in ran.out) == (2, True), ran.out


@pytest.mark.slow
def test_compiled_and_scripted_code_is_undisturbed(run, small):
    small(
        "pkg.py",
        Path("pkg.py").read_text() + "def add(x): return x + 1\n"
        "def run(layer, x): return layer(x).view(-1)\n"
        "@torch.jit.script\ndef flat(x): return x.view(-1)\n",
    )
    small(
        "test_pkg.py",
        """
        import torch, pkg, warnings
        def test_it():
            for size in range(2, 5):
                torch.compile(pkg.add, backend="eager", fullgraph=True)(torch.ones([2] * size))
            torch.jit.script(pkg.add)(pkg.flat(torch.randn(3, 4)))
            with warnings.catch_warnings(action="error", category=torch.jit.TracerWarning):
                torch.jit.trace(lambda x: pkg.add(x), torch.ones(2, 3))
            pkg.run(torch.jit.script(torch.nn.ReLU()), torch.randn(3, 4))
        """,
    )
    ran = run("--check-layouts", "pkg")
    assert ("1 passed" in ran.out, {f["op"] for f in ran.findings}) == (True, {"flat", "run"}), (
        ran.out
    )


@pytest.mark.slow
def test_a_doctest_is_a_test(run, small):
    small("pkg.py", '"""\n>>> _ = double(torch.randn(3, 4))\n"""' + Path("pkg.py").read_text())
    ran = run("--doctest-modules", "pkg.py", "--check-layouts", "pkg", "--examples", 0)
    assert [(f["op"], f["test"]) for f in ran.findings] == [("double", "pkg.py::pkg")], ran.out


@pytest.mark.slow
def test_an_extensions_function_is_recorded(run, small):
    """It stands for a kernel that is bound with pybind11."""
    small(
        "ext.c",
        """
        #include <Python.h>
        static PyObject *flat(PyObject *self, PyObject *x) {
            return PyObject_CallMethod(x, "view", "i", -1);
        }
        static PyMethodDef methods[] = {{"flat", flat, METH_O, ""}, {0}};
        static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext", "", -1, methods};
        PyMODINIT_FUNC PyInit_ext(void) { return PyModule_Create(&module); }
        """,
    )
    include = sysconfig.get_path("include")
    subprocess.run(["gcc", "-shared", "-fPIC", f"-I{include}", "ext.c", "-o", "ext.so"], check=True)
    small("pkg.py", "from ext import flat")
    small(
        "test_pkg.py",
        "import torch\nfrom pkg import flat\ndef test_it(): flat(torch.randn(3, 4))",
    )
    ran = run("--check-layouts", "pkg")
    assert (ran.status, [f["op"] for f in ran.findings]) == (1, ["flat"]), ran.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["missing"], "missing cannot be imported"),
        (["missing", "-n", "1"], "missing cannot be imported"),
        (["broken"], "broken cannot be imported: ZeroDivisionError"),
        (["idle"], "no call with a tensor argument was recorded"),
        (["pkg", "--ops", "tripel"], "no result was compared for tripel"),
        (["src/pkg"], "takes a name that can be imported"),
        (["pkg", "--timeout", "soon"], "--timeout must be"),
        (["pkg", "--baseline", "missing.json"], "missing.json"),
    ],
)
def test_bad_input_is_one_message(run, small, words, said):
    small("broken.py", "1 / 0")
    small("idle.py", "")
    ran = run("--check-layouts", *words)
    assert (ran.status, said in ran.out, "Traceback" in ran.out) == (2, True, False), ran.out


@pytest.mark.slow
def test_a_path_that_misleads_pytest_gets_a_warning(run, small, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("report")
    assert f"Write --out={elsewhere}" in run("--check-layouts", "missing", "--out", elsewhere).out


@pytest.mark.slow
def test_a_project_keeps_an_option_of_the_same_name(run, small):
    small("conftest.py", "def pytest_addoption(parser): parser.addoption('--check-layouts')")
    assert (run("--check-layouts", "pkg").status, Path("stridecheck-report").exists()) == (0, False)
    assert run("--stridecheck-check-layouts", "pkg", "--examples", 0).status == 1


@pytest.mark.slow
def test_a_modules_own_tensor_is_blamed_and_its_script_shows_it(run, small):
    module = """
        import torch
        class Gain(torch.nn.Linear):
            def forward(self, x): return x * self.bias.as_strided((8,), (1,))
    """
    small("pkg.py", module)
    small("test_pkg.py", "import torch, pkg\ndef test_it(): pkg.Gain(2, 8)(torch.randn(3, 8))")
    [finding] = run("--check-layouts", "pkg", "--examples", 0).findings
    assert finding["subject"] == "result, when self.bias is gapped"
    assert script_status(finding["script"]) == (1, True)
    assert run("--check-layouts", "pkg", "--examples", 0, "--skip-args", "self").status == 0
