"""A repro script needs only the target's library, fails while the fault stands, and then passes."""

import ast
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.workers.pool import Pool
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.reference_impl.program.parser import parse
from tests import forked

ROOT = Path(__file__).parents[2]
TINY = (ROOT / "tests/fixtures/tiny.py").read_text()
ADAPTER = """
import tiny
from stridecheck import Target

target = Target(
    library=tiny,
    observers={{
        "dtype": lambda x: x.kind, "strides": lambda x: x.steps,
        "storage": lambda x: id(x.cells),
        "memory": lambda x: x.cells,
    }},
    not_promised=(),
    timeout=0.5,
    {more}
)
"""
TRANSPOSED = "return Tensor(self.cells, shape, steps, self.start)  # transposed"
COPIED = "return Tensor(self.cells[:], shape, steps, self.start)"
# For each fault: its kind, the program's body, and the text that is replaced to plant it.
FAULTS = {
    "value": ("value", "x.transpose(0, 1)", TRANSPOSED, "return self.view(shape)"),
    "memory": ("value", "x[1].fill_(0)", "= value", "= self.cells[-1] = value"),
    "shape": ("shape", "x.transpose(0, 1)", TRANSPOSED, "return self"),
    "dtype": (
        "shape",
        "x.transpose(0, 1)",
        TRANSPOSED,
        "y = Tensor(self.cells, shape, steps, self.start); y.kind = 'int8'; return y",
    ),
    "aliasing": ("aliasing", "x.transpose(0, 1)", TRANSPOSED, COPIED),
    "accepts": ("raises", "x.view(5)", 'raise RuntimeError("another number of elements")', "pass"),
    "refuses": ("raises", "x.transpose(0, 1)", TRANSPOSED, "raise KeyError('no')"),
    "error-type": ("error-type", "x.view(5)", "raise RuntimeError", "raise ValueError"),
    "cosmetic": (
        "cosmetic",
        "x.view(6, 1)",
        "[prod(shape[dim + 1 :])",
        "[prod(shape[dim + 1 :]) + 7 * (shape[dim] == 1)",
    ),
    "crash": ("crash", "x.transpose(0, 1)", TRANSPOSED, "import os; os.kill(os.getpid(), 9)"),
    "hang": ("hang", "x.transpose(0, 1)", TRANSPOSED, "import time; time.sleep(60)"),
}


def run_script(script, site=False):
    """Its exit status and its lines. Without `site`, no installed package can be imported."""
    Path("repro.py").write_text(script)
    bare = [sys.executable, "-IBS", "repro.py"]
    ran = (
        forked.script("repro.py") if site else subprocess.run(bare, capture_output=True, text=True)
    )
    assert "Traceback" not in ran.stderr, script + ran.stderr
    return ran.returncode, ran.stdout.splitlines()


def case(folder, body, setup="x = torch.arange(6).view(2, 3)"):
    return parse(f"import torch\n{setup}\ndef f(x):\n    return {body}\nf(x)")


def finding_on(name, program):
    with closing(Pool(TargetSpec(name))) as pool:
        [finding] = pool.write_up([pool.examine(program)[1]])
    return finding


def assert_fails_until_fixed(finding, fix=lambda: Path("tiny.py").write_text(TINY), site=False):
    status, lines = run_script(finding.script, site)
    labels = [line.split()[0] for line in lines]
    assert status != 0
    assert labels == ["expected", "actual"][: 1 if finding.cause.kind in ("crash", "hang") else 2]
    fix()
    status, (expected, actual) = run_script(finding.script, site)
    assert (status, expected[9:]) == (0, actual[9:])


def plant(folder, right, wrong):
    assert right in TINY
    folder("tiny.py", TINY.replace(right, wrong))


@pytest.mark.parametrize("more", ["", "compile=lambda f: f"], ids=["op by op", "whole"])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_kind(folder, fault, more):
    kind, body, right, wrong = FAULTS[fault]
    plant(folder, right, wrong)
    setup = "x = torch.arange(18).view(3, 2, 3)[0]" if fault == "memory" else None
    program = case(folder, body, *filter(None, [setup]))
    finding = finding_on(folder("adapter.py", ADAPTER.format(more=more)), program)
    assert finding.cause.kind == kind
    assert len(finding.script.splitlines()) <= 40
    assert_fails_until_fixed(finding)


@pytest.mark.parametrize("name", ["tiny.py", "demo:transpose-is-view"])
def test_a_script_that_cannot_run_does_not_look_like_its_bug(folder, name):
    plant(folder, TRANSPOSED, COPIED)
    Path("repro.py").write_text(finding_on(name, case(folder, "x.transpose(0, 1).view(6)")).script)
    plant(folder, TRANSPOSED, "raise OSError('no device')")
    ran = subprocess.run([sys.executable, "-IBS", "repro.py"], capture_output=True, text=True)
    assert ran.returncode == 2, ran.stderr
    assert ("no device" if name == "tiny.py" else "No module named 'torch'") in ran.stderr


def test_strides_in_bytes(folder):
    plant(folder, "[prod(shape[dim + 1 :])", "[prod(shape[dim + 1 :]) * (dim > 0)")
    source = ADAPTER.format(more="strides_in_bytes=True").replace(
        "x.steps", "[8 * s for s in x.steps]"
    )
    source = source.replace('"memory": lambda x: x.cells', '"values": None')
    finding = finding_on(folder("adapter.py", source), case(folder, "x"))
    assert finding.cause.kind == "stride"
    assert_fails_until_fixed(finding)


@pytest.mark.parametrize("name", ["tiny.py", "tiny", "my-lib.py", "json.py"])
def test_a_library_with_no_adapter_is_imported_and_sharing_is_shown_by_a_write(folder, name):
    file = name.removesuffix(".py") + ".py"
    folder(file, TINY.replace(TRANSPOSED, COPIED))
    finding = finding_on(name, case(folder, "x.transpose(0, 1)"))
    assert finding.cause.kind == "aliasing"
    assert_fails_until_fixed(finding, lambda: folder(file, TINY))


def test_a_crash_in_an_observer(folder):
    fatal = "kind = property(lambda x: 'int64' if x.shape != (3, 2) else __import__('os')._exit(3))"
    plant(folder, 'kind = "int64"', fatal)
    name = folder("adapter.py", ADAPTER.format(more=""))
    assert_fails_until_fixed(finding_on(name, case(folder, "x.transpose(0, 1)")))


def test_a_fault_that_needs_an_earlier_read_as_in_a_lazy_library(folder):
    marking = "def tolist(self):\n        self.read = True\n"
    wrong = f"if hasattr(self, 'read'): return self.view(shape)\n        {TRANSPOSED}"
    folder("tiny.py", TINY.replace("def tolist(self):\n", marking).replace(TRANSPOSED, wrong))
    assert_fails_until_fixed(finding_on("tiny", case(folder, "x.transpose(0, 1)")))


def test_the_number_of_results(folder):
    plant(folder, "tuple(self[i] for i in range(self.shape[0]))", "(self[0],)")
    finding = finding_on("tiny", case(folder, "x.unbind()[0]"))
    assert_fails_until_fixed(finding)


@pytest.mark.slow
def test_unspecified_values_are_not_compared(folder):
    library = (
        "import torch\nfrom torch import *\ndef cat(tensors):\n    return torch.cat(tensors){}"
    )
    folder("mine.py", library.format(" + 1"))
    program = case(folder, "torch.cat([x, torch.empty(2)])", "x = torch.ones(2)")
    finding = finding_on("mine", program)
    assert_fails_until_fixed(finding, lambda: folder("mine.py", library.format("")), site=True)


@pytest.mark.parametrize(
    ("definitions", "function"),
    [
        ("", "tiny.Tensor.transpose"),
        ("", "(lambda x: x, lambda x, a, b: x.transpose(a, b), lambda x: 0)[1]"),
        ("def by(name):\n    return lambda x, *a: getattr(x, name)(*a)", "by('transpose')"),
        (
            "def by(name):\n    return lambda x, *a: getattr(x, name)(*a)\n"
            "same, swap = by('__getitem__'), by('transpose')",
            "lambda x, a, b: swap(same(x, ()), a, b)",
        ),
        ("", "[lambda x, a, b, n=n: getattr(x, n)(a, b) for n in ['transpose']][0]"),
        ("def call(n, x, a, b):\n    return getattr(x, n)(a, b)", "partial(call, 'transpose')"),
        ("swap = operator.methodcaller('transpose', 0, 1)", "lambda x, a, b: swap(x)"),
        (
            "def logged(f):\n    @wraps(f)\n    def inner(*a):\n        seen.append(1)\n"
            "        return f(*a) if seen else None\n    return inner\nseen = []\n"
            "@logged\ndef x(x: tiny.Tensor, a: Target, b):\n    return x.transpose(a, b)",
            "x",
        ),
        (
            "class Ops:\n    def __init__(self, name):\n        self.name = name\n"
            "    def swap(self, x, a, b):\n        return getattr(x, self.name)(a, b)",
            "Ops('transpose').swap",
        ),
        (
            "count = 0\ndef swap(x, a, b):\n    global count\n    count += 1\n"
            "    return x.transpose(a, b)",
            "swap",
        ),
    ],
    ids=[
        "method",
        "lambda",
        "closure",
        "two closures",
        "default",
        "partial",
        "object",
        "decorated",
        "bound method",
        "global",
    ],
)
def test_an_adapters_functions_are_copied(folder, definitions, function):
    plant(folder, TRANSPOSED, "return self.view(shape)")
    imports = "import operator, tiny\nfrom functools import *\nfrom stridecheck import Target\n"
    target = f"\ntarget = Target(library=tiny, ops={{'transpose': {function}}})"
    name = folder("adapter.py", imports + definitions + target)
    assert_fails_until_fixed(finding_on(name, case(folder, "x.transpose(0, 1)")))


@pytest.mark.parametrize(
    "making",
    [
        "from stridecheck import Target\ntarget = Target({})",
        "import stridecheck as sc\ndef target():\n    return sc.Target({})",
        "def target():\n    from stridecheck.conformance import Target\n    return Target({})",
    ],
)
def test_a_file_that_imports_stridecheck_is_an_adapter(folder, making):
    plant(folder, TRANSPOSED, "return self.view(shape)")
    source = "import tiny\ndef swap(x, a, b):\n    return x.transpose(a, b)\n"
    folder("adapter.py", source + making.format("library=tiny, ops={'transpose': swap}"))
    finding = finding_on("adapter.py:target", case(folder, "x.transpose(0, 1)"))
    assert "import adapter" not in finding.script
    assert_fails_until_fixed(finding)


def test_an_import_that_only_registers_something_is_kept(folder):
    plant(folder, TRANSPOSED, "return self.view(shape)")
    folder("plugin.py", "import tiny\ntiny.swap = lambda x, a, b: x.transpose(a, b)")
    source = "import plugin, tiny\nfrom stridecheck.conformance import Target\n"
    name = folder("adapter.py", source + "target = Target(library=tiny, ops={'transpose': 'swap'})")
    assert_fails_until_fixed(finding_on(name, case(folder, "x.transpose(0, 1)")))


@pytest.mark.skipif(sys.platform == "win32", reason="no folder can have this name")
def test_names_and_messages_stay_text(folder):
    hostile = "coding=rot13 \"\"\"'''\nopen('ran', 'w')\r\u2028\\"
    wrong = f"raise type({hostile!r}, (Exception,), {{}})({hostile!r})"
    name = folder(f"{hostile}/tiny.py", TINY.replace(TRANSPOSED, wrong))
    script = finding_on(name, case(folder, "x.transpose(0, 1)")).script
    status, lines = run_script(script)
    assert (status, lines[0]) == (1, "expected no error")
    assert not Path("ran").exists()
    assert "open" not in {n.id for n in ast.walk(ast.parse(script)) if isinstance(n, ast.Name)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "demo:always-runtime-error",
        "meta",
        "fake",
        "refs",
        "functionalize",
        "aot_eager",
        "export",
        "jit_trace",
    ],
)
def test_built_in_targets(folder, name):
    """These get this program right, so the fault is planted in the script's call."""
    with closing(Pool(TargetSpec(name))) as pool:
        variable, at = ("result[0]", 1) if pool.profile.checker.whole else ("y", 0)
        source = "import torch\nx = torch.arange(6).view(2, 3)\n"
        source += "def f(x):\n    y = x.transpose(0, 1)\n    return y\nf(x)"
        divergence = Divergence("stride", "strides", (1, 3), (3, 1), (variable,), 0, at)
        failure = Failure(parse(source), divergence)
        script = pool.write_up([pool.describe(failure)])[0].script
    assert len(script.splitlines()) <= 45
    assert run_script(script, site=True) == (0, ["expected (1, 3)", "actual   (1, 3)"])
    faulty = script.replace("0, 1)", "0, 0)")
    assert run_script(faulty, site=True) == (1, ["expected (1, 3)", "actual   (3, 1)"])
