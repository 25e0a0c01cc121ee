"""Plain `replay` takes any tensor op, and executes none of the file."""

import json
import re
from pathlib import Path
from textwrap import dedent

import pytest
import torch

from stridecheck import assert_conforms
from stridecheck.conformance.programs.oracles import channel, eager
from stridecheck.conformance.programs.oracles.choice import EAGER, expect
from stridecheck.reference_impl.errors import BadInput, Why
from stridecheck.reference_impl.program.load import load_case
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.printer import Printer, to_python
from stridecheck.reference_impl.program.stored import from_json, to_json

FIXTURES = Path(__file__).parent.parent / "fixtures"
ON_2_13 = pytest.mark.skipif(not torch.__version__.startswith("2.13.0"), reason="2.13.0's bugs")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read(source):
    program = parse(dedent(source), "case.py", beyond=EAGER)
    assert from_json(json.loads(json.dumps(to_json(program))), beyond=EAGER) == program
    return program


def lines(steps):
    return "; ".join(map(Printer().statement, steps)).replace("torch.", "")


def final(source):
    return expect(read(source), stepwise=True).trace.calls[-1][-1].seen


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        ("y = x.sort(0)[1]", "t1, y = x.sort(0)"),
        ("y = torch.linalg.qr(x)[1]", "t1, y = linalg.qr(x)"),
        (
            "import torch.nn.functional as F; F.unfold(x[None], 2)",
            "t1 = x[None]; nn.functional.unfold(t1, 2)",
        ),
        ("torch.nn.functional.logsigmoid(x)", "nn.functional.logsigmoid(x)"),
        ("from torch import fft; fft.rfft(x, norm='ortho')", "fft.rfft(x, norm='ortho')"),
        ("aten = torch.ops.aten; aten.add_.Scalar(x, 1)", "ops.aten.add_.Scalar(x, 1)"),
        ("x @ x.T; x /= 2; x**2", "t1 = x.T; matmul(x, t1); x.div_(2); pow(x, 2)"),
        ("x.view(x.nonzero().shape[0])", "t1 = x.nonzero(); x.view(6)"),
        (
            "x.requires_grad_()\nwith torch.no_grad(): x.t()\nx.sum().backward()",
            "x.requires_grad_(); with no_grad(): x.t(); t1 = x.sum(); t1.backward(); t2 = x.grad",
        ),
        (
            "In [1]: for i in range(2):\n   ...:     x[i].sin()\n   ...:",
            "t1 = x[0]; t1.sin(); t2 = x[1]; t2.sin()",
        ),
    ],
)
def test_any_tensor_op_becomes_a_step(source, steps):
    assert lines(read(f"x = torch.ones(2, 3)\n{source}").body[1:]) == steps


def test_a_backward_pass_comes_after_the_function():
    program = read("""
        def f(x): return x.t().sin()
        x = torch.ones(2, 3, requires_grad=True)
        incoming = torch.ones(2, 3).t()
        got = f(x)
        got.backward(incoming)
    """)
    after = [step for step in program.body if step.after]
    assert (lines(program.inside), lines(after)) == (
        "t1 = x.t(); got = t1.sin()",
        "got.backward(incoming); t2 = x.grad",
    )
    assert program.calls == (("x", "incoming"),)
    again = parse(to_python(program), beyond=EAGER)
    assert [(s.op, s.after) for s in again.body] == [(s.op, s.after) for s in program.body]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("builtin_layer_compiled.py", ":9: torch.nn.TransformerEncoderLayer is beyond"),
        ("custom_op_writes_view.py", ":14: a class is beyond"),
        ("dynamic_option_dropped.py", ":14: torch.compile with options"),
        ("torch.nn.Transformer(2)", ":1: torch.nn.Transformer is beyond"),
        ("with torch.inference_mode(): torch.ones(1)", "torch.inference_mode is beyond"),
        ("torch.set_default_dtype(torch.half)", "torch.set_default_dtype is beyond"),
        ("torch.testing.assert_close(torch.ones(1), 1)", "torch.testing.assert_close is beyond"),
        (
            "x = torch.arange(4.0)\nx.unfold(0, 2, 1).add_(x[:2])\nassert x.sum() == 9",
            "after line 2, which has no defined result: the result of the write depends",
        ),
    ],
)
def test_what_it_would_have_to_ignore_is_refused_for_its_cause(command, folder, source, cause):
    path = FIXTURES / "reports_to_run" / source if source.endswith(".py") else None
    ran = command("replay", path or folder("case.py", source))
    assert (ran.status, cause in ran.err, "replay --run" in ran.err) == (2, True, True), ran.err


@ON_2_13
def test_an_assertion_that_fails_is_a_finding(command):
    ran = command("replay", FIXTURES / "reports_to_run" / "failing_assert_passes.py")
    assert (ran.status, ":11: assert kernel.grad.stride() ==" in ran.out) == (1, True), ran.out


def test_a_compiled_function_does_not_pass_on_eager(command, folder):
    case = folder("case.py", "def f(x): return x.t()\ntorch.compile(f)(torch.ones(2))")
    ran = command("replay", case)
    assert (ran.status, "add --run" in ran.out) == (2, True)
    assert command("replay", case, "--target", "functionalize").status == 0


def test_a_write_that_the_target_leaves_open_is_named(command, folder):
    case = folder("case.py", "x = torch.zeros(1).expand(3)\nx.fill_(2)")
    ran = command("replay", case, "--target", "functionalize")
    assert (ran.status, "overlapping write of `x.fill_(2)`" in ran.out) == (2, True), ran.out


def test_layouts_are_compared_after_a_backward_pass_too(command, folder):
    source = "torch.ones(1, requires_grad=True).sum().backward()\ntorch.ones(1).expand(2)"
    ran = command("replay", folder("case.py", source), "--target", "demo:expand-is-repeat")
    assert ran.status == 1


def test_gradients_add_up_and_a_write_that_autograd_forbids_is_refused():
    seen = final("""
        w = torch.tensor([1.0, 2.0], requires_grad=True)
        for _ in range(2):
            (w * w).sum().backward()
        g = w.grad
    """)
    assert seen["g"].values == [4.0, 8.0]
    for source in ("w.add_(1)", "y = w.exp(); y += 1; y.sum().backward()"):
        program = read(f"w = torch.ones(2, requires_grad=True)\n{source}")
        assert type(expect(program, stepwise=True).trace.calls[0][-1].error) is RuntimeError
        assert_conforms(program)


def test_a_view_that_was_made_before_any_leaf_still_carries_a_gradient():
    source = """
        buffer = torch.zeros(4)
        part = buffer[::2]
        w = torch.ones(2, requires_grad=True)
        part.copy_(w)
        buffer.backward(torch.arange(4.0))
        g = w.grad
    """
    assert final(source)["g"].values == [0.0, 2.0]


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("y = torch.ops.aten.as_strided_copy(x, [2], [2])", [0.0, 2.0]),  # x's own storage
        (
            "y = torch.zeros(4)[::2]\n"
            "torch.nn.functional.batch_norm(x, y, y + 1, training=True, momentum=1.0)",
            [1.0, 4.0],
        ),
        ("y = torch.empty(0); torch.cumsum(x[0], 0, out=y)", [0.0, 3.0]),
        (
            "y = torch.empty(2)\n"
            "torch.ops.aten.max.dim_max(x, 0, False, max=y, max_values=torch.arange(2))",
            [2.0, 5.0],
        ),
        ("y = torch.argmax(input=x, dim=0)", [2, 2]),
        ("y = x.sum(axis=0, keepdims=True)", [3.0, 12.0]),
        ("y = x.new_empty(2)", [None, None]),
    ],
)
def test_eager_says_what_a_step_does(source, values):
    assert final(f"x = torch.arange(6.0).view(2, 3).t()\n{source}")["y"].values == values


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("x.addcmul_(x.t(), x)", Why.WRITE_ORDER),
        ("y = x + 1; torch._foreach_add_([x, y], [y, x])", Why.WRITE_ORDER),
        ("torch.lerp(x, end=x.new_empty(2, 2), weight=0.5)", Why.UNKNOWN_VALUE),
        ("torch.nn.functional.avg_pool3d(x[None, None].half(), 1)", Why.NO_ANSWER),
    ],
)
def test_some_steps_have_no_right_result(source, why):
    program = read(f"x = torch.ones(2, 4)[:, ::2]\n{source}")
    assert expect(program, stepwise=True).trace.unspecified[1].why is why


def test_a_step_that_eager_cannot_run_is_no_pass(command, folder):
    case = folder("case.py", "torch.nn.functional.avg_pool3d(torch.ones(1, 1, 1, 1).half(), 1)")
    ran = command("replay", case)
    assert (ran.status, "not checked on eager" in ran.out) == (2, True)


def test_random_values_are_of_the_usual_size_beside_an_op_that_would_saturate():
    seen = final("x = torch.randn(8, 8); u = torch.rand(8, 8); p = torch.randperm(5); x.tanh()")
    assert (len(set(seen["x"].values)), min(seen["x"].values) < 0) == (64, True)
    assert max(map(abs, seen["x"].values)) <= 2
    assert 0 < min(seen["u"].values) < max(seen["u"].values) < 1
    assert sorted(seen["p"].values) == [0, 1, 2, 3, 4]


WRONG_BACKWARD = """
    import torch

    class Sin(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sin()

        @staticmethod
        def backward(ctx, g):
            return g.as_strided(g.shape, torch.empty(g.shape).stride()) * ctx.saved_tensors[0].cos()

    torch.sin = Sin.apply
"""


@pytest.mark.slow
@pytest.mark.parametrize(("incoming", "status"), [("randn(3, 2).t()", 1), ("randn(2, 3)", 0)])
def test_on_eager_a_backward_pass_is_judged_by_a_packed_gradient(command, folder, incoming, status):
    folder("patch.py", WRONG_BACKWARD)
    source = f"x = torch.randn(2, 3, requires_grad=True)\ntorch.sin(x).backward(torch.{incoming})"
    assert command("replay", folder("case.py", source), "--import", "patch").status == status


@ON_2_13
@pytest.mark.parametrize(
    ("source", "kind"),
    [
        ("torch.kron(torch.ones(2, 3).t(), torch.ones(2, 2))", "raises"),
        ("torch.kron(torch.ones(2, 3).t().requires_grad_(), torch.ones(2, 2))", "raises"),
        ("x = torch.randn(2, 2).mul(1j).conj().imag.requires_grad_(); x.det().backward()", "value"),
        (
            "z = torch.ones(1, dtype=torch.cfloat, requires_grad=True)\n"
            "torch.view_as_real(z).backward(torch.ones(3)[None, 1:])",
            "raises",
        ),
    ],
)
def test_eager_is_held_to_its_own_result_on_packed_copies(command, folder, source, kind):
    ran = command("replay", folder("case.py", source))
    assert (ran.status, f"{kind} on eager" in ran.out) == (1, True), ran.out


def test_a_crash_of_the_oracle_ends_nothing_else(command, folder):
    source = """
        x, far = torch.ones(1, 1, 1), torch.full((1, 1, 1), 2**40)
        torch.ops.aten.adaptive_max_pool2d_backward(x, x, far)
    """
    ran = command("replay", folder("bad.py", source), folder("good.py", "torch.ones(2).sin()"))
    assert (ran.status, re.findall(r"(\w+)\.py: (not checked|conforms)", ran.out)) == (
        2,
        [("bad", "not checked"), ("good", "conforms")],
    )


def test_where_only_a_layout_crashes_eager_the_packed_result_is_expected(monkeypatch):
    def ask(name, question):
        if not question.only_packed:
            raise channel.Lost
        return channel.ask(name, question)

    monkeypatch.setattr(eager, "ask", ask)
    assert final("y = torch.arange(4).view(2, 2).t().cumsum(1)")["y"].values == [0, 2, 1, 4]


NOT_TENSOR_OPS = [
    "torch.save(x, 'made')",
    "torch.load('made')",
    "torch.from_file('made', True, 4)",
    "torch.ops.aten.from_file('made', True, 4)",
    "torch.ops.aten.from_file.out('made', True, 4, out=x)",
    "torch.ops.aten.save(x, 'made')",
    "torch.ops.aten._print('made')",
    "torch.ops.load_library('made')",
    "torch.ops.prim.Print(x)",
    "torch.hub.load('made', 'made')",
    "torch.os.mkdir('made')",
    "torch.nn.functional.importlib.import_module('made')",
    "torch.nn.functional.torch.save(x, 'made')",
    "torch.nn.functional.handle_torch_function(x)",
    "torch.Tensor.apply_(x, 'made')",
    "torch.compile(torch.save)(x, 'made')",
    "x.numpy().tofile('made')",
    "x.share_memory_()",
    "x.register_hook(x)",
    "x.type('made.Tensor')",
]


@pytest.mark.parametrize("line", NOT_TENSOR_OPS)
def test_a_case_can_name_only_tensor_ops(folder, line):
    with pytest.raises(BadInput, match=r"^case\.py:2: "):
        read(f"x = torch.ones(4)\n{line}")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("line", NOT_TENSOR_OPS[:14])
@pytest.mark.parametrize("form", ["function", "method", "attribute"])
def test_nor_can_a_json_case_even_in_a_step_that_is_never_reached(line, form):
    body = [
        {"op": "ones", "form": "function", "args": [2], "result": "x"},
        {"op": "view", "form": "method", "args": ["x", 3]},
        {"op": line.removeprefix("torch.").partition("(")[0], "form": form, "args": ["x"]},
    ]
    with pytest.raises(BadInput, match="body step 3: unknown op"):
        from_json({"format": 2, "body": body}, beyond=EAGER)


def test_no_op_that_a_case_can_name_takes_a_file_or_a_function():
    aten = [name.split(".")[2:] for name in EAGER.catalog() if name.count(".") == 3]
    arguments = [
        a for op, kind in aten for a in getattr(getattr(torch.ops.aten, op), kind)._schema.arguments
    ]
    assert len(aten) > 2000
    arguments = [f"{a.type} {a.name}" for a in arguments]
    assert not [a for a in arguments if re.search("file|url|str.* path|module|func|PyObj", a)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("torch.eye(10**5)", "past the limit of 10,000,000"),
        ("torch.nn.functional.pad(torch.ones(2), (0, 10**7))", "past the limit of 10,000,000"),
        ("torch.broadcast_tensors(torch.ones(10**4, 1), torch.ones(10**4))", "past the limit"),
        ("torch.softmax(torch.ones(2), dimm=0)", "do not fit softmax"),
        ("torch.ops.aten._reshape_alias(torch.ones(2), [2], [9])", "outside its storage"),
        ("torch.zeros(2, dtpe=torch.int8)", "did you mean 'dtype'"),
        ("torch.ones(2).sofmax(0)", "did you mean 'softmax'"),
        ("torch.ones(2).chalf()", "complex32, which cannot be compared"),
    ],
)
def test_limits_and_mistakes_get_one_message(command, folder, source, message):
    ran = command("replay", folder("case.py", source))
    assert (ran.status, ran.err.count("\n"), message in ran.err) == (2, 1, True), ran.err


def test_a_stored_program_of_format_2_opens():
    [program] = load_case(FIXTURES / "case-format-2-program.json", EAGER).programs
    assert [(step.op, step.no_grad, step.after) for step in program.body] == [
        ("relu_", True, False),
        ("softmax", False, False),
        ("autograd.grad", False, True),
    ]
    assert_conforms(program)
