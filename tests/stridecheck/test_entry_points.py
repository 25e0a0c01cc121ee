"""Each public entry point does its job. `make test-versions` runs these on other torches."""

import json
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings

import stridecheck
from stridecheck.cli import COMMANDS
from tests import forked

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FUNCTIONS = """
import functools, torch

def logged(forward):
    return functools.wraps(forward)(lambda *args: forward(*args))

class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x): return x * 2
    @staticmethod
    def backward(ctx, grad): return grad.view(-1).view(grad.shape) * 2

class Decorated(torch.autograd.Function):
    @staticmethod
    @logged
    def forward(ctx, x, bias=None, scale=1): return x.view(-1) * scale
    @staticmethod
    def backward(ctx, grad): return grad.reshape(3, 4), None, None

class WithSetup(torch.autograd.Function):
    @staticmethod
    def forward(x): return x.view(-1) * 2
    @staticmethod
    def setup_context(ctx, inputs, output): pass

class Inherited(Doubling): pass
class OnlyForward(Doubling): pass
class Direct(Decorated):
    @staticmethod
    def forward(ctx, x): return x.view(-1)

doubling = Doubling.apply
def calls(): yield doubling, (torch.ones(3, 4, requires_grad=True),)
"""
THEIR_TESTS = """
import functools, k, pytest, torch
x = torch.randn(3, 4, requires_grad=True)

@pytest.mark.parametrize("fn", [k.doubling, k.Inherited.apply, functools.partial(k.WithSetup.apply)])
def test_applied(fn): fn(x)
def test_decorated(): k.Decorated.apply(x, None, 3)
def test_no_grad():
    with torch.no_grad(): k.OnlyForward.apply(x)
def test_direct(): k.Direct.forward(None, x)
"""  # noqa: E501
# As torch 2.13 and release 0.1 name them. Baselines depend on both.
FINDING, CALL = "raises-Doubling-cb0ab95a", "Doubling@ef294e28-f9761b00"
SMALL = ("--ops", "transpose,clone", "--examples", 8, "--seed", 1, "--jobs", 1)
DEMO = ("--target", "demo:transpose-is-view")
SAMPLE = ("check", "torch", "--ops", "sin", "--samples", 1, "--dtypes", "float32")
USES = [
    (["run", *SMALL], 0, "eager conforms"),
    (["run", *DEMO, *SMALL], 1, "demo caught"),
    (["run", "--target", "aot_eager", "--ops", "t", "--examples", 4, "--seed", 1], 0, "conforms"),
    (["check", ROOT / "examples/my_kernels.py"], 1, "when weight is gapped"),
    ([*SAMPLE], 0, "torch conforms"),
    ([*SAMPLE, "--target", "aot_eager"], 0, "torch on aot_eager conforms"),
    (["replay", ROOT / "conformance/corpus/everyday/permute.py"], 0, "conforms on eager"),
    (["explain", "torch.arange(6).view(2, 3).t().view(6)"], 0, "reshape"),
    (["explain", "--run", ROOT / "examples/train.py"], 0, "train.py"),
    (["report", ROOT / "tests/fixtures/report-format-1.json"], 1, "Failed"),
    (["exhaust", "--ops", "t"], 0, "eager conforms"),
    (["targets", "eager"], 0, "eager"),
    (["ops"], 0, "as_strided"),
]


def python(*words):
    ran = forked.python("-m", *words)
    return ran.returncode, ran.stdout + ran.stderr


def findings():
    return json.loads(Path("stridecheck-report/report.json").read_text())["targets"][0]["findings"]


@pytest.mark.parametrize(("words", "status", "said"), USES, ids=[use[0][0] for use in USES])
def test_a_command(folder, words, status, said):
    assert {use[0][0] for use in USES} == COMMANDS.keys()
    ran, out = python("stridecheck", *words)
    assert (ran, said in out) == (status, True), out


def test_the_suite(folder):
    status, out = python(
        "pytest", "--pyargs", "stridecheck.conformance.suite", "--examples", 2, "--seed", 1
    )
    assert (status, "eager conforms" in out) == (0, True), out


def test_a_function_is_known_by_one_id(folder):
    assert python("stridecheck", "check", folder("k.py", FUNCTIONS))[0] == 1
    [finding] = findings()
    assert (finding["id"], CALL in finding["replay"]) == (FINDING, True)


def test_a_function_is_recorded_however_it_is_applied(folder):
    folder("k.py", FUNCTIONS)
    folder("test_k.py", THEIR_TESTS)
    status, out = python("pytest", "--check-layouts", "k", "--examples", 0)
    assert (status, "6 passed" in out, "(5 calls" in out) == (1, True, True), out
    assert sorted(finding["id"] for finding in findings()) == [
        *("raises-Decorated-3b4c9d5b", "raises-Doubling-9be9f371"),
        *("raises-Inherited-27cc2065", "raises-WithSetup-ee3cf147"),
    ]


def test_check_layouts():
    assert stridecheck.check_layouts(torch.nn.LayerNorm(8), (torch.randn(4, 8),)).compared > 20
    with pytest.raises(AssertionError, match="when x is transposed"):
        stridecheck.check_layouts(lambda x: x.view(-1), (torch.randn(4, 8),))


def test_explaining():
    with stridecheck.explaining() as seen:
        torch.zeros(2, 3).t().reshape(-1).fill_(1)
    assert len(seen.hidden_copies) == 1
    assert "reshape" in str(stridecheck.explain("torch.zeros(2, 3).t().view(6)"))


class Marked(torch.Tensor):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: stridecheck.Target(library=torch),
        lambda: stridecheck.subclass_target(lambda x: x.as_subclass(Marked)),
        lambda: stridecheck.backend_target("eager"),
    ],
)
def test_targets_and_programs(make):
    target = make()

    @settings(max_examples=5, deadline=None, derandomize=True, database=None)
    @given(stridecheck.programs(ops=["transpose"], whole=bool(target.compile)))
    def conforms(program):
        stridecheck.assert_conforms(program, target)

    conforms()


@settings(max_examples=10, deadline=None, database=None)
@given(stridecheck.layouts(stridecheck.shapes()))
def test_layouts(layout):
    assert torch.arange(layout.extent).as_strided(*layout).stride() == layout.strides
