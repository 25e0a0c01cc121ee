"""Generated programs with ops that have no rule, and with gradients."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch

from stridecheck import Target, assert_conforms
from stridecheck.conformance.programs.causes.identity import form_of
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.conformance.programs.oracles.choice import EAGER
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load
from stridecheck.reference_impl.errors import Why
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.printer import to_python
from stridecheck.reference_impl.program.stored import from_json, to_json
from stridecheck.strategies.arguments import GRADIENT, UNMODELLED
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.selection import choose_vocabulary
from tests import forked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def mixed(mode, count):
    vocabulary = choose_vocabulary()
    return [mode.generate(seeded(f"mixed {at}"), vocabulary, True) for at in range(count)]


def with_op(op, function):
    return Target(library=torch, ops={op: function})


def case(source):
    return parse(source, beyond=EAGER)


def test_every_op_is_reached_and_a_few_programs_have_a_gradient():
    cases = mixed(OpByOp(), 900)
    steps = (m for _, trace in cases for m in trace.calls[0] if m.step and not m.error)
    counts = Counter(moment.step.op for moment in steps)
    assert not set(UNMODELLED) - counts.keys()
    assert 0.04 < counts[GRADIENT] / len(cases) < 0.17
    assert sum(bool(trace.unspecified) for _, trace in cases) < 0.05 * len(cases)


@pytest.mark.parametrize("mode", [OpByOp(), WholeProgram()], ids=["op by op", "whole"])
def test_a_program_is_the_same_after_it_is_stored_or_printed(mode):
    for traced in mixed(mode, 100):
        assert from_json(to_json(traced.program), beyond=EAGER) == traced.program
        if traced.program.params:
            assert form_of(mode.prepare(case(to_python(traced.program)))) == form_of(traced)


@pytest.mark.parametrize(
    ("target", "given"), [("eager", 0), ("numpy", 0), ("device:cpu", len(UNMODELLED))]
)
def test_who_is_given_them(target, given):
    assert len(TargetSubject(load(target)).vocabulary.unmodelled) == given


@pytest.mark.slow
@pytest.mark.parametrize("target", ["numpy", "refs"])
def test_an_op_that_an_adapter_does_not_list_is_not_run_under_its_name(command, folder, target):
    ran = command(
        "replay",
        folder("case.py", "torch.tensor([1.0]).round(decimals=1).fmin(torch.tensor([1.0]))"),
        "--target",
        target,
    )
    assert (ran.status, "did not run or promise round" in ran.out) == (2, True), ran.out


X = "x = torch.randn(6, 8).t()\n"


def last_of_equals(x, dim):
    values, indices = x.flip(dim).sort(dim=dim, stable=True)
    return values, x.shape[dim] - 1 - indices


def in_double(function):
    return lambda x, *args: function(x.double(), *args).to(x.dtype)


@pytest.mark.parametrize(
    ("op", "function", "source"),
    [
        ("softmax", in_double(torch.softmax), X + "y = torch.softmax(x, 0); (y * 3 + y).cumsum(1)"),
        ("softmax", in_double(torch.softmax), X + "torch.softmax(x.bfloat16(), 0).sum(1)"),
        (
            "sin",
            lambda x: x.sin() * (1 - 2e-7),
            "y = torch.sin(torch.tensor([1.5707964])); y.floor(); y[y < 1]",
        ),
        (
            "var",
            lambda x: (x * x).mean() - x.mean() ** 2 + 1e-12,
            "torch.var(torch.full((1,), 2.0).expand(5))",
        ),
        ("sort", last_of_equals, "torch.sort(torch.tensor([3, 1, 3, 3, 2]), 0)"),
        (
            "sort",
            last_of_equals,
            "x = torch.ones(1).expand(3); torch.arange(3)[torch.sort(x, 0)[1]]",
        ),
        (
            "amax",
            lambda x, dim: x.max(dim).values,
            "x = torch.ones(3).double().requires_grad_(); torch.amax(x, 0).backward()",
        ),
    ],
)
def test_rounding_and_ties_are_no_finding(op, function, source):
    assert_conforms(case(source), with_op(op, function))


EXACT_NORM = """
    import torch
    from stridecheck import Target

    class Exact(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, fn, types, args=(), kwargs=None):
            if fn.__name__ == "norm":
                return args[0].double().square().sum().sqrt().float() * {}
            return fn(*args, **kwargs or dict())

    target = Target(library=torch, context=Exact)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("times", "status"), [(1, 0), (1.01, 1)])
def test_a_target_may_be_more_exact_than_eagers_long_sum(command, folder, times, status):
    """Eager's is off by 1 in 2,000, and in float64 by more than a nudge moves it."""
    source = folder("case.py", "torch.ones(3000, 1000).mul(0.1).t().norm()")
    ran = command("replay", source, "--target", folder("exact.py", EXACT_NORM.format(times)))
    assert ran.status == status, ran.out


@pytest.mark.parametrize(
    ("op", "function", "source", "kind"),
    [
        ("softmax", lambda x, dim: x.softmax(dim) * 1.0001, X + "torch.softmax(x, 0)", "value"),
        (
            "relu",
            lambda x: x.relu() + (x == 0) * 0.001,
            "torch.relu(torch.arange(-2.0, 3.0))",
            "value",
        ),
        (
            "count_nonzero",
            lambda x: x.count_nonzero() + 1,
            "torch.count_nonzero(torch.arange(3.0))",
            "value",
        ),
        (
            "sort",
            lambda x, dim: (x.sort(dim)[0], x.sort(dim)[1].flip(0)),
            "torch.sort(torch.tensor([3, 1, 3]), 0)",
            "value",
        ),
        (
            "sort",
            lambda x, dim, stable: last_of_equals(x, dim),
            "torch.sort(torch.tensor([3, 3]), dim=0, stable=True)",
            "value",
        ),
        ("tanh", lambda x: x.tanh().contiguous(), X + "torch.tanh(x)", "stride"),
        ("atleast_2d", lambda x: x.clone(), X + "torch.atleast_2d(x)", "aliasing"),
        ("sin", lambda x: x.sin().where(x < 0, torch.nan), X + "torch.sin(x)", "value"),
        ("div", lambda x, y: x / (y + 1e-30), "torch.div(torch.zeros(2), 0)", "value"),
    ],
)
def test_a_small_fault_still_shows(op, function, source, kind):
    with pytest.raises(AssertionError, match=f"^{kind} on"):
        assert_conforms(case(source), with_op(op, function))


LONG = "x = torch.arange(14141.0, 14366.0).as_strided((11, 16, 14, 4), (0, 14, 1, 0))\n"


@pytest.mark.parametrize(
    "source",
    [
        LONG + "x.sum()",
        LONG + "x.mean() - 14000",
        LONG + "torch.sum(x, (0, 1, 2, 3), out=torch.zeros(()))",
        "torch.arange(138361.0, 138394.0).as_strided((2, 4461, 4), (20, 0, 2), 3).sum()",
    ],
)
def test_the_order_of_a_long_sum_is_no_finding(source):
    assert_conforms(case(source), "eager")


@pytest.mark.parametrize(("source", "lost"), [("x.contiguous().sum()", 1), ("x.sum()", 2)])
def test_a_long_sum_that_loses_a_term_or_two_still_shows(source, lost):
    target = with_op("sum", lambda x: x.flatten()[lost:].sum())
    with pytest.raises(AssertionError, match=r"^value on"):
        assert_conforms(case(LONG + source), target)


@pytest.mark.parametrize("call", ["torch.mul(x, 0.1, out=y)", "torch.sin(x, out=y)"])
def test_an_out_that_is_resized_onto_its_operand_has_no_defined_result(call):
    source = f"x = torch.tensor([3.0, 7.0]); y = x[1:1]; {call}"
    _, unspecified = OpByOp().prepare(case(source)).trace.unspecified
    assert unspecified.why is Why.WRITE_ORDER


def test_an_out_that_is_resized_clear_of_its_operand_is_compared():
    program = case("x = torch.tensor([3.0, 7.0]); torch.mul(x, 0.1, out=x[2:])")
    assert not OpByOp().prepare(program).trace.unspecified
    assert_conforms(program, "eager")


PLANTED = """
    import torch
    from stridecheck import Target

    def as_packed(x):
        fits = x.storage_offset() + x.numel() <= x.untyped_storage().nbytes() // x.itemsize
        return x.as_strided(x.shape, torch.empty(x.shape).stride()) if fits else x

    def wrong_forward(x):
        return torch.empty_like(x.tanh()).copy_(as_packed(x).tanh())

    class Tanh(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.tanh()

        @staticmethod
        def backward(ctx, g):
            return as_packed(g) * (1 - ctx.saved_tensors[0].tanh() ** 2)

    def wrong_backward(x):
        return Tanh.apply(x)

    target = Target(library=torch, ops={{"tanh": {}}}, compile={})
"""


@pytest.mark.sampled(1)
@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "steps", "compiler", "examples"),
    [
        ("wrong_forward", 1, "None", 6),
        ("wrong_backward", 2, "None", 40),
        ("wrong_backward", 2, "lambda function: function", 40),
    ],
)
def test_a_fault_is_found_reduced_scripted_and_excused(
    command, folder, fault, steps, compiler, examples
):
    target = ("--target", folder("mine.py", PLANTED.format(fault, compiler)))
    ops = ",".join(["tanh", GRADIENT][:steps])
    search = ("run", *target, "--ops", ops, "--dtypes", "float32", "--seed", 1)
    search += ("--examples", examples, "--jobs", 1, "--baseline", "known.json")
    findings = command(*search, "--update-baseline").findings
    assert {(f["kind"], f["steps"], f["oracle"]) for f in findings} == {("value", steps, "eager")}
    smallest = min(findings, key=lambda f: len(f["source"]))
    assert max(len(x["values"]) for x in smallest["expected_tensors"] if x["name"] == "x") <= 4

    def script():
        path = Path("stridecheck-report", smallest["repro"])
        return forked.script(path)

    assert (script().returncode, '"format": 2' in Path("known.json").read_text()) == (1, True)
    assert command("replay", Path("stridecheck-report", smallest["case"]), *target).status == 1
    again = command(*search)
    assert (again.status, {f["status"] for f in again.findings}) == (0, {"known"})


@pytest.mark.slow
def test_a_script_passes_once_only_rounding_is_left(command, folder):
    lines = "import os, torch\nfrom stridecheck import Target\ndef sin(x):\n"
    lines += "    return x.sin() * (1 + float(os.environ.get('OFF', 0.01)))\n"
    target = folder("mine.py", lines + "target = Target(library=torch, ops={'sin': sin})")
    ran = command("run", "--target", target, "--ops", "sin", "--dtypes", "float32", "--examples", 4)
    script = [sys.executable, Path("stridecheck-report", ran.findings[0]["repro"])]
    assert subprocess.run(script, env={"OFF": "3e-7"}, capture_output=True).returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="this is 2.13.0's bug")
@pytest.mark.parametrize("target", ["device:cpu", "jit_trace"])
def test_a_failure_that_is_eagers_own_is_reported_and_not_held_against_a_target(command, target):
    words = ("--ops", "median", "--examples", 16, "--seed", 1, "--jobs", 1, "--fail-on", "value")
    ran = command("run", "--target", target, *words)
    found = {(f["op"], f["status"], f["also_on"]) for f in ran.findings if f["kind"] == "value"}
    assert (ran.status, found) == (0, {("median", "inherited", "eager")})


@pytest.mark.slow
@pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="this is 2.13.0's bug")
def test_a_targets_own_bug_fails_where_eager_is_wrong_too(command, folder):
    text = """
        import torch
        from stridecheck import Target

        def median(x, *args, **kwargs):
            found = torch.median(x, *args, **kwargs)
            packed = torch.median(x.contiguous(), *args, **kwargs)
            if isinstance(found, tuple) and not torch.equal(found[0], packed[0]):
                found[0].copy_(packed[0] + 1)
            return found

        target = Target(library=torch, ops={"median": median})
    """
    words = ("--ops", "median", "--examples", 40, "--seed", 1, "--jobs", 1)
    ran = command("run", "--target", folder("mine.py", text), *words)
    assert (ran.status, ran.findings[0]["op"], ran.findings[0]["status"]) == (
        1,
        "median",
        "eager too",
    )
