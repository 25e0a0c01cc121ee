"""Python cases, as people write them."""

from textwrap import dedent

import pytest

from stridecheck.reference_impl.errors import BadInput, FailedAssertion
from stridecheck.reference_impl.program.parser import parse
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reference_impl.program.stored import from_json, to_json
from stridecheck.reference_impl.program.trace import record


def read(source):
    program = parse(dedent(source), "case.py")
    assert from_json(to_json(program)) == program
    return program


def lines(steps):
    return "; ".join(Printer().statement(step) + " ?" * step.guarded for step in steps)


def final(source, name):
    return record(read(source)).calls[-1][-1].seen[name]


@pytest.mark.parametrize(
    ("source", "steps"),
    [
        ("y = x.t().contiguous()", "t1 = x.t(); y = t1.contiguous()"),
        ("x = x.t(); x = x.t(); x_2 = x[0]", "x_3 = x.t(); x_4 = x_3.t(); x_2 = x_4[0]"),
        ("y = x; abs = y.t()", "abs_2 = x.t()"),
        ("B, T = x.shape; x.view(B * T // 2, -1)", "x.view(3, -1)"),
        ("x.view(x.size(1), *x.shape[:1])", "x.view(3, 2)"),
        ("x.as_strided(x.size(), x.stride())", "x.as_strided((2, 3), (3, 1))"),
        ("*_, n = x.shape; n += 1; x.repeat([1] * 2 + [n])", "x.repeat([1, 1, 4])"),
        ("x.view(len(x), x.numel() // x.ndim)", "x.view(2, 3)"),
        ("x.view(torch.numel(x), x.nbytes // x.itemsize // x.nelement())", "x.view(6, 1)"),
        ("a, b = x.unbind()", "a, b = x.unbind()"),
        ("a, b = x", "a, b = x.unbind()"),
        ("y = x.split(1)[1].t()", "t1, t2 = x.split(1); y = t2.t()"),
        ("p = x.chunk(2); torch.add(*p)", "p_0, p_1 = x.chunk(2); torch.add(p_0, p_1)"),
        ("x[0] += 1", "t1 = x[0]; t1 += 1; x[0] = t1"),
        ("x[0][1] = -x[1, 1]", "t1 = x[1, 1]; t2 = -t1; t3 = x[0]; t3[1] = t2"),
        ("print(f'{x.t().shape}', x.data_ptr())", "t1 = x.t()"),
        ("assert not x.is_contiguous() or x.dim() == 2, 'no'", "t1 = x.is_contiguous()"),
        (
            "print(x.requires_grad, x.grad_fn is None); assert x.t().stride() == (1, 3)",
            "t1 = x.t()",
        ),
        ("x.long().cpu().to('cpu')", "x.to(torch.int64)"),
        ("torch.manual_seed(0); torch.ones(1, device='cpu')", "torch.ones(1)"),
        ("import torch as th; th.ones(1, dtype=th.half)", "torch.ones(1, dtype=torch.float16)"),
        ("from torch import t as flip; flip(x)", "torch.t(x)"),
        ("if __name__ == '__main__':\n  with torch.no_grad():\n    x.T", "x.T"),
        ("def swap(a): return a.t()\ny = swap(x)\ny[0]", "y = x.t(); y[0]"),
        (
            "try:\n y = x.t().view(6)\n x.zero_()\nexcept RuntimeError as e:\n print(e); y = x[0]",
            "t1 = x.t() ?; t1.view(6) ?; y = x[0]",
        ),
        ("try:\n  x.view(5)\nexcept IndexError:\n  pass", "x.view(5)"),
        ("try:\n  a, b, c = x.unbind()\nexcept ValueError: pass", "t1, t2, t3 = x.unbind() ?"),
        ("for i in range(2): x[i]", "x[0]; x[1]"),
        ("for i in range(9):\n  if i == 0: continue\n  if i > 1: break\n  x[i]", "x[1]"),
        ("torch.cat([x[i] for i in (0, 1) if i])", "t1 = x[1]; torch.cat([t1])"),
        ("a = []\nfor i, n in enumerate([1]): a.append(x[n, i])\na[0].t()", "t1 = x[1, 0]; t1.t()"),
        ("torch.Tensor.t(x.to(torch.device('cpu')))", "x.t()"),
        (
            "def f(a, n=1):\n  for i in range(3):\n    if i == n: return a[i]\nf(x).t()",
            "t1 = x[1]; t1.t()",
        ),
        ("y = x.view(5); y.view(y.size(0))", "y = x.view(5)"),
    ],
)
def test_statements_become_steps(source, steps):
    assert lines(read(f"x = torch.zeros(2, 3)\n{source}").body[1:]) == steps


def test_a_case_ends_at_its_first_unguarded_refusal():
    (moments,) = record(read("x = torch.zeros(2)\nx.view(3)\nx.t()")).calls
    assert [(moment.step.op, bool(moment.error)) for moment in moments] == [
        ("zeros", False),
        ("view", True),
    ]


@pytest.mark.parametrize(
    "source",
    [
        "def f(a):\n  return a.t()\nf(x)",
        "def f(a):\n  return a.t()\nt1 = f(a=x)\nprint(t1.stride(), t1[0])",
        "def f(a):\n  return a.t()\nprint(torch.compile(f)(x))",
        "@torch.compile\ndef f(a):\n  return a.t()\nf(x)",
    ],
)
def test_a_function_marks_the_boundary(source):
    program = read(f"x = torch.zeros(2, 3)\n{source}")
    assert (lines(program.setup), lines(program.body)) == ("x = torch.zeros(2, 3)", "t1 = a.t()")
    assert (program.params, program.returns, program.calls) == (("a",), ("t1",), (("x",),))


def test_a_later_call_may_take_a_view_if_nothing_is_written():
    program = read("def f(a): return a + 1\nx = torch.zeros(2, 2)\nf(x)\nf(x.t())")
    assert program.calls == (("x",), ("a",))
    assert lines(program.setup[1:]) == "a = x.t()"


def test_an_assertion_must_hold():
    with pytest.raises(FailedAssertion, match=r"^case.py:2: assert x.t\(\).is_contiguous\(\)$"):
        read("x = torch.zeros(2, 3)\nassert x.t().is_contiguous()")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_random_tensors_get_distinct_values_and_their_own_layout(dtype):
    source = f"x = torch.randn(2, 3, dtype=torch.{dtype})\ny = torch.rand_like(x.t())"
    x, y = final(source, "x"), final(source, "y")
    assert (x.dtype, x.strides, y.dtype, y.strides) == (dtype, (3, 1), dtype, (1, 3))
    assert len({*x.values} - {None}) == len({*y.values} - {None}) == 6


def test_substitutes_for_random_values_repeat_where_too_few_values_are_possible():
    assert {*final("x = torch.randint(2, 5, (2, 2))", "x").values} == {2, 3, 4}
    assert len(set(final("x = torch.rand(300, dtype=torch.bfloat16)", "x").values)) == 127


def test_a_size_may_depend_on_many_values():
    program = read("x = torch.arange(1000)\ny = x[x < 600]\ny.view(len(y) // 2, 2)")
    assert lines(program.body[-1:]) == "y.view(300, 2)"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x.view(2", "not valid Python"),
        ("import os", "importing os is beyond"),
        ("open('file')", "'open' is not defined"),
        ("x.__class__", "beyond"),
        ("while x.dim(): x.t()", "a `while` loop is beyond"),
        ("class A(int): pass", "a class is beyond"),
        ("x.__init__()", "beyond"),
        ("if x.dim(): raise ValueError", "`raise` is beyond"),
        ("[x.t() for i in range(101) for j in range(100)]", "limit of 10,000"),
        ("[[0 for i in range(9999)] for j in range(9999)]", "limit of 500,000"),
        ("torch._dynamo.config.verbose = True", "setting torch._dynamo.config.verbose is beyond"),
        ("x.cuda()", "a device other than the CPU"),
        ("torch.ones(2, device='mps')", "a device other than the CPU"),
        ("x.grad = None", "setting x.grad is beyond"),
        ("torch.testing.assert_close(x, x)", "testing.assert_close"),
        ("assert x.is_leaf", ".is_leaf can only be printed"),
        ("assert str(x.dtype) == 'torch.float32'", "can only be printed"),
        ("assert torch.randn(1).item() > 9", "may rest on random values"),
        ("y = torch.arange(4); y.unfold(0, 2, 1).add_(y[:2]); assert y.dim()", "after line 2"),
        ("torch.set_default_dtype = 1", "setting torch.set_default_dtype is beyond"),
        ("def f(a): return a.t()", "f is never called"),
        ("torch.compile(torch.t, dynamic=True)(x)", "torch.compile with options"),
        ("x.veiw(6)", "did you mean 'view'"),
        ("x.tranpose(0, 1)", "did you mean 'transpose'"),
        ("x @ x", "operator @ is not modelled"),
        ("torch.view(x, 6)", "view has no function form"),
        ("torch.zeros(2, dtpe=torch.int8)", "did you mean 'dtype'"),
        ("torch.t(3)", "do not fit t"),
        ("a, b, c = x.shape", "2 values cannot be unpacked into 3"),
        ("x.view(6 // 0)", "ZeroDivisionError"),
        ("x.sum().backward()", "autograd is out of scope"),
        ("torch.randn(2, requires_grad=True)", "autograd is out of scope"),
        ("x.to_sparse()", "sparse tensors are out of scope"),
        ("torch.nested.nested_tensor([x])", "nested tensors are out of scope"),
        ("torch.quantize_per_tensor(x, 1, 0, torch.qint8)", "quantised tensors are out of scope"),
        ("torch.zeros(10**6, 10**6)", "past the limit of 10,000,000"),
        ("x.expand(10**9, 2, 3)", "past the limit of 10,000,000"),
        ("x.repeat(10**5, 10**5)", "past the limit of 10,000,000"),
        ("torch.randn(10**8)", "past the limit of 10,000,000"),
        ("y = torch.zeros(10**7)" + ".clone()" * 20, "limit of 200,000,000"),
        ("x.t(); " * 10_000, "limit of 10,000"),
        ("x.t(); " * 50_000, "limit of 12,000 lines of code"),
        ("torch.zeros(10**9, 0).tolist()", "limit of 500,000"),
        ("torch.zeros([1] * 100)", "limit of 64"),
        ("9 ** 9 ** 9 ** 9", "128 bits"),
        ("1 << 10**12", "128 bits"),
        ("[0] * 10**12", "limit of 10,000 items"),
        ("torch.tensor([[[0] * 9999] * 9999] * 9999)", "limit of 500,000"),
        ("x" + ".T" * 5000, "nested too deeply"),
        ("f = lambda a: f(a); f(x)", "nested too deeply"),
    ],
    ids=lambda text: text[-50:],
)
def test_anything_else_is_refused_with_its_line(source, message):
    with pytest.raises(BadInput, match=f"^case.py:2: .*{message}"):
        read(f"x = torch.zeros(2, 3)\n{source}")


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("f(x); f(torch.zeros(3))", "builds all its inputs first"),
        ("f(f(x))", "builds all its inputs first"),
        ("y = x.t(); f(x); f(y)", "takes other steps"),
        ("f(x, 2)", "do not fit"),
        ("torch.compile(f, dynamic=True)(x)", "torch.compile with options"),
        ("torch.compile(f)(x).t()", "calling and printing"),
        ("torch.compile(f); x.t()", "calling and printing"),
    ],
)
def test_the_calls_of_a_function_must_make_one_program(calls, message):
    with pytest.raises(BadInput, match=f"^case.py:3: .*{message}"):
        read(f"def f(a): return a.add_(len(a))\nx = torch.zeros(2, 3)\n{calls}")


def test_the_longest_case_is_read():
    assert len(parse("x = torch.zeros(2, 3)\n" + "x = x.t()\n" * 9_999).body) == 10_000
