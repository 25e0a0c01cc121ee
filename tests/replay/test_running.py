"""`replay --run` executes a report. The bugs here are planted, so no C++ is compiled."""

import re
from pathlib import Path
from textwrap import dedent

import pytest

from tests import forked

HEAD = """
import os, sys, time, numpy as np, torch
from torch import nn

def after(change):
    "A back end that changes what its graph gives."
    return lambda graph, _: lambda *xs: change([*graph(*xs)], xs)

class Doubling(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, g: 2 * g)

class Refusing(Doubling):
    backward = staticmethod(lambda ctx, g: g.view(7))

right = after(lambda ys, xs: ys)
off = after(lambda ys, xs: [*ys[:-1], ys[-1] + 0.5])
"""


@pytest.fixture
def run(command, folder):
    def run(code, *options, head=HEAD):
        return command("replay", "--run", folder("report.py", head + dedent(code)), *options)

    return run


def compiled(change, body="a.t() * 2"):
    return f"f = torch.compile(lambda a: {body}, backend=after(lambda ys, xs: {change}))\n"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        (compiled("[ys[0] + 1e-3]") + "print(f(torch.rand(2, 3)))", "value .* values of result"),
        (compiled("[ys[0].contiguous()]") + "f(torch.rand(2, 3))", "stride .* strides of result"),
        (compiled("[ys[0].double()]") + "f(torch.rand(2, 3))", "shape .* dtype of result"),
        (compiled("[xs[0]]", "a.clone()") + "f(torch.rand(3))", "result wrongly shares .* with a"),
        (compiled("[xs[0].zero_(), *ys][1:]") + "f(torch.rand(2, 3))", "wrong values of a"),
        (
            compiled("[xs[0].as_strided((1,), (1,), 1).zero_(), *ys][1:]")
            + "f(torch.rand(6)[::2])",
            "wrong values in the storage of a",
        ),
        (
            compiled("ys[0].view(7)") + "try: f(torch.rand(2))\nexcept Exception as e: print(e)",
            "raises RuntimeError: shape",
        ),
        (
            compiled("[Doubling.apply(ys[0])]")
            + "f(torch.rand(3, 2, requires_grad=True).t()).sum().backward()",
            "values of gradient of a leaf behind a, in the backward pass",
        ),
        (
            compiled("[Refusing.apply(ys[0])]")
            + "y = f(torch.rand(2, requires_grad=True))\ntry: y.sum().backward()\nexcept: pass",
            "raises RuntimeError: .* in the backward pass",
        ),
        (compiled("os.abort()") + "f(torch.rand(2))", "crash .* SIGABRT"),
        (
            "class Wave(nn.Module):\n    def forward(self, x): return x.sin()\n"
            "m = Wave(); m.compile(backend=off); m(torch.rand(2))",
            "Wave at line 20",
        ),
        (
            compiled("ys") + "torch.compile(f, backend=off)(torch.rand(2))",
            "values of result",
        ),
        ("torch._dynamo.optimize(off)(torch.sin)(torch.rand(2))", "values of result"),
        (
            "@torch.compile(backend=off)\ndef f(a): return {'kept': a.sin(), 'n': 3}\n"
            "def main(): f(torch.from_numpy(np.random.default_rng().random(3))); return 0\n"
            "if __name__ == '__main__': raise SystemExit(main())",
            r"values of result\['kept'\]",
        ),
        (
            "f = torch.compile(lambda a: (nn.functional.dropout(a), a.sin()), backend=off)\n"
            "f(torch.rand(50))",
            r"values of result\[1\]",
        ),
        (
            compiled("[ys[0] + (xs[0][0] == 7)]") + "for i in range(9): f(torch.tensor([i, 1.0]))",
            "values of result",
        ),
    ],
    ids=lambda text: text[-40:],
)
def test_what_is_compiled_is_held_to_eager(run, code, said):
    ran = run(code)
    assert ran.status == 1, ran.out + ran.err
    assert re.search(said, ran.out), ran.out
    assert "not reduced" in ran.out


REORDERED = "backend=lambda graph, _: lambda a: [a.double().sum().float()]"


@pytest.mark.parametrize(
    ("code", "note"),
    [
        (
            """
            calls = []
            def step(a):
                calls.append(1)
                return a.add_(len(calls))
            f, x = torch.compile(step, backend=right), torch.zeros(2)
            f(x), f(x)
            assert x.tolist() == [3, 3]
            """,
            "2 calls",
        ),
        (
            """
            model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.GELU(), nn.Linear(4, 1))
            fast = torch.compile(model, backend="aot_eager")
            sgd = torch.optim.SGD(model.parameters())
            for _ in range(3):
                sgd.zero_grad(); fast(torch.randn(5, 3)).square().mean().backward(); sgd.step()
            assert fast._orig_mod is model and len([*fast.parameters()]) == 6
            """,
            "6 calls",
        ),
        (
            "backend = lambda graph, _: lambda *xs: (torch.rand(1), graph(*xs))[1]\n"
            "torch.compile(nn.Dropout(0.01), backend=backend)(torch.rand(300))",
            "the random values of result",
        ),
        (
            "x = torch.randn(9) * 1e4; x[-1] -= x.sum()\n"
            f"torch.compile(lambda a: a.sum(), {REORDERED})(x)",
            "1 call",
        ),
        (
            f"torch.compile(lambda a: a.sum(), {REORDERED})(torch.tensor([1e8, 1, -1e8, 1]))",
            "1 call",
        ),
        (
            "backend = lambda graph, _: lambda a: [a.double().norm().float()]\n"
            "torch.compile(lambda a: a.norm(), backend=backend)(torch.rand(3_000_000))",
            "1 call",
        ),
        ("torch.compile(nn.Sequential(nn.LazyLinear(2)), backend=right)(torch.ones(3))", "1 call"),
        ("torch.compile(nn.Linear(2, 2), disable=True)(torch.ones(2))", "steps compared"),
        ("torch.compile(lambda a: a)(torch.ones(1))", "Dynamo compiled no graph"),
        (
            compiled("[ys[0].fill_(9)]", "torch.empty_like(a)") + "f(torch.rand(3))",
            "(?s)1 call.*unwritten",
        ),
        (compiled("ys", "a.view(7)") + "try: f(torch.rand(2))\nexcept Exception: pass", "1 call"),
        (
            "inner = torch.compile(torch.sin, backend=right)\n"
            "def outer(a): print('a break'); inner(a).sum().backward(); return inner(a)\n"
            "torch.compile(outer, backend=right)(torch.rand(2, requires_grad=True))",
            "1 call",
        ),
        (
            "assert torch.cuda.is_available()\nx = torch.ones(2); y = x.cuda().add_(1)\n"
            "with torch.autocast('cuda'):\n"
            "    torch.compile(torch.t, backend=right)(y.to(f'cuda:{0}'))\n"
            "torch.cuda.synchronize(); assert y.is_cuda and x.sum() == 2",
            "ran on the CPU",
        ),
        ("torch.export.export(nn.BatchNorm1d(2), (torch.rand(3, 2),))", "on export .1 call"),
        (
            "x = torch.rand(3, 2); m = torch.export.export(nn.BatchNorm1d(2), args=(x,))\n"
            "m = m.run_decompositions().module(); m(x), m(x)",
            "on export .2 calls",
        ),
        (
            "m = nn.BatchNorm1d(2); p = torch.export.export(m, (torch.rand(3, 2),))\n"
            "p.run_decompositions(); m.eval()",
            "on export .2 calls",
        ),
        ("torch.jit.trace(nn.Linear(2, 2), torch.rand(2))(torch.rand(2))", "on jit_trace"),
        ("@torch.jit.script\ndef f(a): return a.t() + 1\nf(torch.rand(2, 3))", "on TorchScript"),
    ],
    ids=lambda text: text[-40:],
)
def test_state_chance_and_rounding_are_no_finding(run, code, note):
    ran = run(code)
    assert (ran.status, bool(re.search(note, ran.out))) == (0, True), ran.out + ran.err


def test_a_tie_that_no_rounding_made_is_no_excuse(run):
    last = "[(xs[0] == xs[0].max()).nonzero()[-1, 0]]"
    assert run(compiled(last, "a.flip(0).argmax()") + "f(torch.tensor([0.3, 0, 0.3]))").status == 1


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        ("x = torch.ones(2)\nassert x.sum() == 3, 'no'", 1, r"report.py:2: assert x.* \(no\)"),
        ("torch.testing.assert_close(torch.ones(1), torch.zeros(1))", 1, "fails at report.py:1"),
        ("import sys\nsys.exit(int(torch.ones(1)))", 1, "report.py:2: .* exits with 1"),
        ("import sys\nsys.exit('needs a TPU')", 2, "cannot run here: it exits with 'needs a TPU'"),
        ("import no_such_package", 2, "line 1(.|\n)*No module named 'no_such_package'"),
        ("torch.ones(2, 3).t().view(6)", 2, "view size is not(.|\n)*refused by both sides"),
        ("torch.nn.MultiheadAttention(5, 2)", 2, "AssertionError: embed_dim must be"),
        ("import ctypes\nctypes.string_at(0)", 1, "SIGSEGV at report.py:2"),
        ("import os; os._exit(0)", 2, "exited with status 0"),
        ("print('hello')", 2, "no tensor op"),
        ("torch.compile(torch.sin)", 2, "never calls what it compiles"),
        ("torch.compile(torch.t, backend='eager')(torch.ones(1, device='meta'))", 2, "no dense"),
        ('{"format": 2, "body": []}', 2, "replay it without --run"),
        ("x = (", 2, "report.py:1: not valid Python"),
        (
            "try: torch.compile(lambda a: print(a), fullgraph=True)(torch.ones(1))\nexcept: pass",
            2,
            "PyTorch declines it",
        ),
        (
            "from torch.fx.experimental.proxy_tensor import make_fx\n"
            "make_fx(lambda a: a.t())(torch.ones(2))",
            2,
            "what make_fx makes",
        ),
    ],
    ids=lambda text: str(text)[-30:],
)
def test_how_a_file_ends(run, code, status, said):
    ran = run(code, head="")
    assert (ran.status, bool(re.search(said, ran.out + ran.err))) == (status, True), ran
    assert "conformance" not in ran.out + ran.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        (compiled("time.sleep(99)") + "f(torch.ones(2))", 1, "hang on its own back end"),
        ("while True: pass", 2, "still running after 8 s"),
    ],
)
def test_the_time_limit(run, code, status, said):
    ran = run(code, "--timeout", 8)
    assert (ran.status, said in ran.out) == (status, True), ran.out


@pytest.mark.parametrize(
    "text",
    [
        "# Bug\nIt fails:\n```py\nimport torch\nx = torch.ones(2)\nassert x.sum() == 3\n```\n",
        "\n\n>>> x = torch.ones(2)\n>>> x\ntensor([1., 1.])\n>>> assert x.sum() == 3\n",
    ],
)
def test_markdown_and_transcripts_keep_their_lines(run, text):
    assert "report.py:6: assert x.sum() == 3" in run(text, head="").out


def test_only_the_first_run_is_in_the_users_folder(run, folder):
    folder("input.txt", "3")
    code = """
        os.mkdir("made")
        with open("input.txt", "r+") as file:
            size = int(file.read()); file.write("0")
        torch.compile(torch.sin, backend=off)(torch.rand(size))
    """
    assert (run(code).status, Path("input.txt").read_text()) == (1, "30")


def test_a_report_that_compiles_nothing_is_checked_op_by_op(run):
    code = """
        @torch.library.custom_op("report::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor: return 2 * x
        model = nn.Sequential(nn.Conv1d(2, 2, 1), nn.Dropout(), nn.Flatten(), nn.Linear(6, 1))
        model(torch.randn(2, 3, 2).transpose(1, 2)).sum().backward()
        torch.optim.Adam(model.parameters()).step()
        x = torch.arange(6).view(2, 3).float()
        (1 - x / 2) ** 2 % 3, ~(x > 1) & (x < 4), twice(x).t().reshape(-1)
    """
    ran = run(code)
    assert re.search(r"conforms on eager \(\d\d+ steps compared\)", ran.out), ran.out
    assert re.findall("not checked: (.*),", ran.out) == ["report.twice.default"]
    wrong = run(code + "    x[:1].expand(2, 3)", "--target", "demo:expand-is-repeat")
    assert (wrong.status, "on demo:expand-is-repeat: expand" in wrong.out) == (1, True), wrong.out


TARGET = """
    import torch
    from stridecheck import backend_target

    def backend(graph, inputs):
        is_symbolic = any(isinstance(x, torch.SymInt) for x in inputs)
        for node in graph.graph.nodes:
            if node.target in ("cos", torch.cos) and is_symbolic:
                node.target = "sin" if node.target == "cos" else torch.sin
        graph.recompile()
        return graph.forward

    target = backend_target(backend)
"""
MODEL = """
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, 4)
        def forward(self, x):
            return self.layer(x.t()).cos().relu() + 1
    torch.compile(Model(), backend="eager", dynamic={})(torch.randn(4, 6))
"""


@pytest.mark.slow
def test_a_target_replaces_the_back_end_and_the_finding_is_reduced(run, command, folder):
    folder("mine.py", TARGET)
    assert run(MODEL.format(False), "--target", "mine.py").status == 0
    ran = run(MODEL.format(True), "--target", "mine.py")
    assert (ran.status, "on mine.py(dynamic=True): cos" in ran.out) == (1, True), ran.out
    assert "nn." not in ran.out
    assert "layer:    mine.py(dynamic=True) itself" in ran.out
    [script], [case] = (Path("stridecheck-report").rglob(f"*.{kind}") for kind in ("py", "json"))
    assert forked.python(script).returncode == 1
    assert command("replay", case, "--target", "mine.py(dynamic=True)").status == 1
    assert command("replay", case, "--target", "mine.py").status == 0


def test_an_export_is_held_to_its_module(run):
    code = """
        class Counting(nn.Module):
            def forward(self, x):
                return x + torch.compiler.is_compiling()
        torch.export.export(Counting(), (torch.ones(2),))
    """
    ran = run(code)
    assert (ran.status, "value on export: Counting" in ran.out) == (1, True), ran.out
    assert "not reduced: its recording does not fail" in ran.out


@pytest.mark.parametrize(("target", "said"), [("jit_trace", "1 call"), ("meta", "steps compared")])
def test_a_target_need_not_be_a_back_end(run, target, said):
    code = "torch.compile(lambda a, n: a.t() * n, backend=off, dynamic=True)(torch.ones(2, 3), n=2)"
    ran = run(code, "--target", target)
    assert (ran.status, f"on {target}" in ran.out, said in ran.out) == (0, True, True), ran.out


@pytest.mark.parametrize("target", ["fake(dynamic=True)", "aot_eager(dynamic=print())"])
def test_a_targets_keywords_are_plain_values_for_torch_compile(command, folder, target):
    ran = command("replay", folder("case.py", "torch.ones(2)"), "--target", target)
    assert (ran.status, ran.err.count("\n")) == (2, 1), ran.err


def test_a_recording_says_that_it_lacks_a_long_inputs_values(run):
    ran = run("torch.rand(70_000)[::2].clone()")
    assert (ran.status, "values of a long float input" in ran.out) == (0, True), ran.out
