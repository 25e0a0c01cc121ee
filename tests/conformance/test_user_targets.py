"""Someone else's library as a target, from their folder."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from stridecheck import Target, assert_conforms
from stridecheck.reference_impl.program.load import load_case
from stridecheck.strategies.arguments import UNMODELLED

ROOT = Path(__file__).parents[2]
TINY = (ROOT / "tests/fixtures/tiny.py").read_text()
SEARCH = ("--examples", 60, "--seed", 0, "--jobs", 1)
VIEWS = ("--ops", "view,transpose,getitem,fill_")
ADAPTER = "import torch\nfrom stridecheck import *\n"

FORWARDERS = {
    "getattr": "import torch\ndef __getattr__(name):\n    return getattr(torch, name)\n",
    "star": "import torch\nfrom torch import *\n",
    "subclass": """
import torch
class Mine(torch.Tensor):
    pass
def __getattr__(name):
    found = getattr(torch, name)
    if name not in ("arange", "tensor"):
        return found
    return lambda *args, **keywords: found(*args, **keywords).as_subclass(Mine)
""",
}
COPYING = "def transpose(input, dim0, dim1):\n    return input.transpose(dim0, dim1).clone()\n"


@pytest.fixture
def run(command):
    return lambda target, *more: command("run", "--target", target, *SEARCH, *more)


def causes(ran):
    return {(f["kind"], f["op"], f["steps"]) for f in ran.findings if f["status"] == "new"}


@pytest.mark.slow
@pytest.mark.parametrize("style", FORWARDERS)
def test_a_forwarding_module_passes_until_a_fault_is_planted(run, folder, style):
    folder("mylib.py", FORWARDERS[style])
    ran = run("mylib")
    assert (ran.status, ran.findings) == (0, [])
    assert ran.report["targets"][0]["steps"] > 500
    ran = run(folder("lib/faulty.py", FORWARDERS[style] + COPYING), *VIEWS)
    assert (ran.status, causes(ran)) == (1, {("aliasing", "transpose", 1)})


def test_the_reference_is_a_library_like_any_other(run):
    ran = run("stridecheck.reference_impl")
    assert (ran.status, ran.findings) == (0, [])
    assert set(ran.report["targets"][0]["missing_ops"]) == set(UNMODELLED)


def test_what_a_tiny_library_lacks_is_reported_and_not_generated(run, folder):
    ran = run(folder("tiny.py", TINY), "--examples", 100)
    [target] = ran.report["targets"]
    assert (ran.status, ran.findings) == (0, [])
    assert {"as_strided", "reshape"} <= set(target["missing_ops"])
    assert {"dtype", "strides", "storage"} <= set(target["unobserved"])
    assert not set(target["ops"]) & set(target["missing_ops"])
    assert target["ops"]["transpose"]["compared"] > 20
    assert "not checked" in ran.out
    assert "slow to read" in "".join(target["notes"])


def test_sharing_is_found_by_writing_where_storage_has_no_identity(run, folder):
    copying = "Tensor(self.cells[:], shape, steps, self.start)"
    source = TINY.replace("Tensor(self.cells, shape, steps, self.start)  # transposed", copying)
    ran = run(folder("tiny.py", source))
    assert (ran.status, causes(ran)) == (1, {("aliasing", "transpose", 1)})
    assert "whether a write to" in ran.out


@pytest.mark.parametrize("name", ["pack.adapter:{}", "pack/adapter.py:{}"])
@pytest.mark.parametrize("attribute", ["ready", "made", "library"])
def test_an_attribute_may_be_a_target_a_function_or_a_library(command, folder, name, attribute):
    definitions = """
library = torch
ready = Target(library=torch)
def made():
    return ready
"""
    folder("pack/adapter.py", ADAPTER + definitions)
    case = folder("case.py", "import torch\ntorch.arange(6).view(2, 3).t()")
    replayed = command("replay", case, "--target", name.format(attribute))
    assert (replayed.status, "conforms" in replayed.out) == (0, True)


def test_a_function_gets_one_spelling_of_each_call(folder):
    import torch

    calls = []

    def recorded(op):
        def function(x, *args):
            calls.append(args)
            return getattr(x, op)(*args)

        return function

    source = """
        import torch
        x = torch.arange(6).view(size=(2, 3)).view(2, 3)
        x.permute(1, 0)
        torch.permute(x, dims=(1, 0))
        x.flip(0)
        x.diagonal(dim2=1)
    """
    ops = {op: recorded(op) for op in ("view", "permute", "flip", "diagonal")}
    [program] = load_case(folder("case.py", source)).programs
    assert_conforms(program, Target(library=torch, ops=ops))
    assert calls == [((2, 3),), ((2, 3),), ((1, 0),), ((1, 0),), ((0,),), (0, 0, 1)]


@pytest.mark.slow
def test_a_subclass_takes_one_line(run, folder):
    subclass = """
class Mine(torch.Tensor):
    pass
class Copying(torch.Tensor):
    def transpose(self, dim0, dim1):
        return super().transpose(dim0, dim1).clone()
right = subclass_target(lambda x: x.as_subclass(Mine))
wrong = subclass_target(lambda x: x.as_subclass(Copying))
"""
    folder("mine.py", ADAPTER + subclass)
    assert run("mine:right", *VIEWS).status == 0
    assert causes(run("mine:wrong", *VIEWS)) == {("aliasing", "transpose", 1)}


@pytest.mark.slow
def test_a_compiler_back_end_takes_one_line(run, folder):
    backends = """
def cloning(graph, inputs):
    return lambda *args: tuple(x.clone() for x in graph(*args))
right = backend_target(lambda graph, inputs: graph.forward)
wrong = backend_target(cloning)
"""
    folder("mine.py", ADAPTER + backends)
    few = ("--examples", 4, "--ops", "transpose")
    assert run("mine:right", *few).status == 0
    assert {(kind, steps) for kind, _, steps in causes(run("mine:wrong", *few))} == {
        ("aliasing", 1)
    }


@pytest.mark.parametrize(
    "source",
    [
        "def helper():\n    return mistake\nhelper()",
        "import mistake",
        "def target():\n    return mistake",
        "ops={'transpose': lambda x, a, b: mistake}",
        "observers={'shape': lambda x: mistake}",
        "adopt=lambda x: mistake",
        "context=lambda: mistake",
        "compile=lambda program: mistake",
        "ops={'view': lambda *_: 1 / 0}, unsupported=lambda error: mistake",
        "observers={'offset': lambda x: 0 if x.ndim == 1 else mistake}",
        "observers={'storage': lambda x: id(x) if x.ndim == 1 else mistake}",
    ],
)
def test_a_mistake_in_an_adapter_shows_its_own_traceback(run, folder, source):
    source = f"target = Target(library=torch, {source})" if "=" in source else source
    ran = run(folder("mine.py", ADAPTER + source) + ":target" * ("target" in source), *VIEWS)
    assert ran.status == 2
    assert "mistake" in ran.err.splitlines()[-1]
    assert 'mine.py", line' in ran.err
    assert "stridecheck/conformance" not in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("library=3", "neither `arange` nor `tensor`"),
        ("library=torch, ops={'tranpose': 'swapaxes'}", "transpose"),
        ("library=torch, ops={'transpose': 'swap'}", "neither the library nor its tensors"),
        ("library=torch, ops={'transpose': 3}", "a name, a function or None"),
        (
            "library=torch, strides_in_bytes=True, observers={'strides': torch.Tensor.stride}",
            "(8,)",
        ),
        ("library=torch, observers={'values': lambda x: x}", "must give [1, 2, 3, 4]"),
        ("library=torch, observers={'shape': None}", "no `shape`"),
    ],
)
def test_an_adapter_that_cannot_be_right_is_refused_in_one_line(run, folder, arguments, message):
    ran = run(folder("mine.py", f"{ADAPTER}target = Target({arguments})"))
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert message in ran.err


def test_a_target_may_say_that_it_cannot_run_here(run, folder):
    ran = run(folder("mine.py", ADAPTER + "raise Unavailable('it needs a TPU')"))
    assert ran.status == 2
    assert ran.err == "stridecheck: target 'mine.py' cannot run here: it needs a TPU\n"


@pytest.mark.parametrize("op", ["reshape", "transpose"], ids=["missing", "never supported"])
def test_a_run_that_checked_nothing_does_not_pass(run, folder, op):
    refusing = "def transpose(self, dim0, dim1):\n        raise NotImplementedError\n"
    source = TINY.replace("def transpose(self, dim0, dim1):\n", refusing)
    assert run(folder("tiny.py", source), "--ops", op).status == 2


def stridecheck(*words):
    command = [Path(sys.executable).with_name("stridecheck"), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_a_target_that_prints_does_not_corrupt_the_run(folder):
    noise = "\nimport os\nprint('noise')\n_only_ints_ = _only_ints\n"
    noise += "def _only_ints(*v):\n    os.write(1, b'noise\\xff')\n    _only_ints_(*v)\n"
    ran = stridecheck("run", "--target", folder("tiny.py", TINY + noise), *SEARCH)
    assert (ran.returncode, ran.stderr, "noise" in ran.stdout) == (0, "", False)
    assert json.loads(Path("stridecheck-report/report.json").read_text())["targets"][0]["steps"]


@pytest.mark.slow
def test_a_users_modules_may_have_the_names_of_our_folders(folder):
    folder("reports/monthly.py", "WHOSE = 'theirs'")
    folder("strategies.py", "WHOSE = 'theirs'")
    folder("tiny.py", TINY)
    adapter = """
        import reports.monthly, strategies, tiny
        from stridecheck import Target

        assert reports.monthly.WHOSE == strategies.WHOSE == "theirs"
        target = Target(library=tiny)
    """
    folder("conformance.py", adapter)
    ran = stridecheck("run", "--target", "conformance", "--target", "conformance.py", *SEARCH)
    assert (ran.returncode, ran.stderr) == (0, "")


def test_steps_that_only_build_operands_make_no_pass(command, folder):
    target = folder(
        "declining.py",
        """
        import torch
        from stridecheck import Target

        def equal(x, other):
            raise NotImplementedError

        target = Target(library=torch, ops={"equal": equal})
        """,
    )
    ran = command("run", "--target", target, "--ops", "equal", "--examples", 32, "--seed", 0)
    assert ran.report["targets"][0]["steps"] > 0
    assert (ran.status, "no result was compared for equal" in ran.out) == (2, True)
