"""A finding's title and program, and the ops that a run speaks for."""

import subprocess
import sys

import pytest

from stridecheck import backend_target, subclass_target
from stridecheck.reports import matrix, stored

OPS = """
import torch
from stridecheck import Target

def add_(x, other, alpha=1):
    try:
        return x.add_(other, alpha=alpha)
    except RuntimeError:
        x.zero_()
        raise

def flip(x, dims):
    raise IndexError("the kernel tripped. See its manual")

wrong = {"add_": add_, "flip": flip, "t": lambda x: x.t().clone(), "clone": lambda x: x}
target = Target(library=torch, ops=wrong | {"view": lambda x, shape: x.reshape(shape)})
"""
DECLINING = """
import torch
from stridecheck import Target

def compiled(program):
    {}

target = Target(library=torch, compile=compiled, ops={{{}}})
"""
FEW = ("--examples", 40, "--seed", 1, "--jobs", 1)


@pytest.mark.parametrize(
    ("steps", "title"),
    [
        ("y = x.t()", "t: y should share storage with x, and does not"),
        ("y = x.clone()", "clone: y wrongly shares storage with x"),
        ("x.flip(0)", "flip: raises IndexError: the kernel tripped ["),
        ("x.T.view(4)", "view: does not raise RuntimeError: "),
        ("x.add_(0.5)", "add_: wrong values of x, after x.add_(0.5) raised"),
    ],
)
def test_a_title_says_the_fault(command, folder, steps, title):
    case = folder("case.py", f"import torch\nx = torch.tensor([[1, 2], [3, 4]])\n{steps}")
    assert title in command("replay", case, "--target", folder("mine.py", OPS)).out.split("\n")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "ops", "applied"),
    [("functionalize", "unfold,fill_", "functionalize("), ("meta", "copysign", "device('meta')")],
)
def test_the_program_shown_runs_on_the_target(command, target, ops, applied):
    ran = command("run", "--target", target, "--ops", ops, "--dtypes", "int64,float32", *FEW)
    finding = ran.findings[0]
    assert (applied in ran.out, applied in finding["source"]) == (True, False)
    shown = subprocess.check_output([sys.executable, "-c", finding["applied"]], text=True)
    flat = str.maketrans("", "", "[]")
    assert shown.strip().translate(flat) == finding["actual"].translate(flat)


@pytest.mark.slow
def test_an_out_finding_has_the_ops_at_which_it_showed(command):
    command("run", "--target", "meta", "--ops", "add,mul,t", "--examples", 120, "--seed", 1)
    report = stored.load("stridecheck-report")
    [run] = report.targets
    shared = next(finding for finding in run.findings if "at out=" in finding.cause.needs)
    cells = matrix.column([run], matrix.ops_by_family(report))
    assert (shared.every_op, cells["t"].state) == ({"add", "mul"}, "conforms")
    assert (cells["mul"].state, cells["gather"].findings) == ("diverges", 0)


@pytest.mark.parametrize(
    ("line", "ops"),
    [
        ("return program", "'flip': lambda *_: (_ for _ in ()).throw(NotImplementedError)"),
        (
            "if 'flip' in program.__code__.co_names: raise NotImplementedError('aten.flip.default')"
            "\n    return program",
            "",
        ),
    ],
    ids=["by its line", "by its name"],
)
def test_only_the_op_that_was_declined_is_unsupported(command, folder, line, ops):
    target = folder("mine.py", DECLINING.format(line, ops))
    [run] = command("run", "--target", target, "--ops", "flip,t,fill_", *FEW).report["targets"]
    assert {op for op, tally in run["ops"].items() if tally["unsupported"]} == {"flip"}
    assert run["ops"]["fill_"]["not_checked"]


@pytest.mark.slow
def test_on_aot_eager_too(command):
    ran = command(
        "run", "--target", "aot_eager", "--ops", "cat,equal", "--examples", 12, "--seed", 1
    )
    tallies = ran.report["targets"][0]["ops"]
    assert {op for op, tally in tallies.items() if tally["unsupported"]} == {"equal", "cat"}  # out=
    assert tallies["add_"]["not_checked"]


def test_the_shortcuts_take_any_keyword_of_a_target():
    class Wrapped(Exception):
        inner_exception = KeyError()

    keywords = {"timeout": 3, "not_promised": ("raises",), "freedoms": ["inner-layout"]}
    keywords["unsupported"] = lambda error: isinstance(error, KeyError)
    backend = backend_target("eager", **keywords)
    subclass = subclass_target(id, unwrap=id, observers={"bits": None}, **keywords)
    for target in (backend, subclass):
        assert (target.timeout, target.not_promised) == (3, ("raises",))
        errors = KeyError(), Wrapped(), NotImplementedError(), ValueError()
        assert [*map(target.unsupported, errors)] == [True, True, True, False]
    assert backend.freedoms == ("overlapping-write", "inner-layout")
    assert subclass.observers.keys() == {"values", "memory", "bits"}
    with pytest.raises(TypeError, match="time_out"):
        backend_target("eager", time_out=3)
