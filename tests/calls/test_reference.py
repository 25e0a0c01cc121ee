import copy
import random

import pytest
import torch
import torch.nn.functional as F
from torch import randn

from stridecheck import check_layouts

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


def check(fn, args, reference, **options):
    return check_layouts(fn, args, reference=reference, examples=0, **options)


def finding(*call, **options):
    with pytest.raises(AssertionError) as raised:
        check(*call, **options)
    return str(raised.value)


def learnt(dtype, *shape):
    return randn(shape).to(dtype).requires_grad_()


def attention(q, k, v, scale=1.0):
    """As a kernel does it: in float32, but for the weights."""
    weights = (q.float() @ k.float().mT * scale / q.shape[-1] ** 0.5).softmax(-1)
    return (weights.to(q.dtype).float() @ v.float()).to(q.dtype)


def norm(x, weight, less=0):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    centred = wide - wide.mean(-1, keepdim=True)
    variance = centred.square().sum(-1, keepdim=True) / (x.shape[-1] - less)
    return (centred * (variance + 1e-5).rsqrt()).to(x.dtype) * weight


def layer_norm(x, weight):
    return F.layer_norm(x, weight.shape, weight)


def in_blocks(a, b):
    wide = torch.promote_types(a.dtype, torch.float32)
    pairs = zip(a.to(wide).split(16, 1), b.to(wide).split(16))
    return sum(x @ y for x, y in pairs).to(a.dtype)


def naive_sum(x):
    return sum(x.unbind(1))


RIGHT = {
    "matmul": (in_blocks, [(9, 300), (300, 5)], torch.matmul),
    "norm": (norm, [(6, 96), (96,)], layer_norm),
    "gate": (lambda x, y: x * x.sigmoid() * y, [(9, 70)] * 2, lambda x, y: F.silu(x) * y),
    "gelu": (lambda x: 0.5 * x * (1 + (x * 0.5**0.5).erf()), [(9, 70)], F.gelu),
    "softmax": (lambda x: x.exp() / x.exp().sum(1, True), [(4, 50)], lambda x: x.softmax(1)),
    "a poor reference": (lambda x: x.sum(1), [(3, 300)], naive_sum),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", RIGHT)
def test_another_way_of_rounding_needs_no_tolerance(name, dtype):
    fn, shapes, reference = RIGHT[name]
    args = [learnt(dtype, *shape) for shape in shapes]
    assert check(fn, args, reference, skip_layouts=["far", "expanded", "permuted"]).compared


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_attention_passes_and_a_wrong_scale_does_not(dtype):
    args, reference = [learnt(dtype, 2, 24, 16) for _ in "qkv"], F.scaled_dot_product_attention
    assert check(attention, args, reference, skip_args=["q", "k"]).compared
    assert "against its reference" in finding(lambda *a: attention(*a, 1.05), args, reference)


@pytest.mark.parametrize(
    ("dtype", "by"),
    [(torch.float64, 1e-11), (torch.float32, 5e-5), (torch.half, 0.005), (torch.bfloat16, 0.04)],
)
def test_a_small_error_is_found(dtype, by):
    text = finding(lambda x: x.exp() * (1 + by), (randn(8, 32).to(dtype),), torch.exp)
    assert "wrong result, on packed tensors and against its reference" in text
    assert "The packed call is wrong already" in text


def test_one_wrong_element_is_found_beside_huge_ones():
    def fn(x):
        y = (8 * x).exp()
        y[0, 0] += 0.5
        return y

    x = randn(8, 32).index_fill(0, torch.tensor(0), 0).bfloat16()
    assert "1 of 256 elements" in finding(fn, (x,), lambda x: (8 * x).exp())


def test_a_tie_excuses_nothing_where_the_reference_never_rounds():
    x = torch.tensor([[0.0, 1, -2, 3], [4, -5, 6, 0.5]])
    assert "1 of 8" in finding(lambda x: x >= 0, (x,), lambda x: x > 0)
    assert "1 of 8" in finding(lambda x: (x + 0.5).floor(), (x,), torch.round)


def test_a_step_that_rounding_decides_is_left_open():
    x = torch.cat([randn(500), (torch.arange(100) + 0.5) * 0.7])
    checked = check(lambda x: (x * (1 / 0.7)).round(), (x,), lambda x: (x / 0.7).round())
    assert "ties or rounding decide" in str(checked)


class Doubled(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.sin())
    backward = staticmethod(lambda _, grad: 2 * grad)


@pytest.mark.parametrize(
    ("fn", "reference", "said"),
    [
        (lambda x: x.sum(1), lambda x: x.sum(1, keepdim=True), "shape (4, 1)"),
        (lambda x: x.double(), torch.clone, "torch.float64"),
        (lambda x: (x + 1, x + 2), lambda x: (x + 1, x + 2, x + 3), "result[2]"),
        (lambda x: x.detach().neg_() * 1, lambda x: -x.detach(), "wrong values left in x"),
        (lambda x: -x.detach(), lambda x: x.detach().neg_() * 1, "wrong values left in x"),
        (lambda x: None, lambda x: (x.detach().zero_(), None)[1], "wrong values left in x"),
        (Doubled.apply, torch.sin, "wrong gradient of x"),
        (lambda x: x.detach().sin(), torch.sin, "give gradients=False"),
        (lambda x: torch.empty_like(x), torch.zeros_like, "wrong result"),
    ],
)
def test_all_that_a_call_does_must_agree(fn, reference, said):
    assert said in finding(fn, (randn(4, 8, requires_grad=True),), reference)


def test_a_layouts_finding_says_that_the_packed_call_is_right():
    text = finding(lambda x: x.view(-1).exp(), (randn(4, 8),), lambda x: x.flatten().exp())
    assert "The packed call agrees with the reference" in text


def test_what_the_reference_has_no_gradient_for_is_said():
    x = randn(4, 8, requires_grad=True)
    checked = check(torch.sin, (x,), lambda x: torch.from_numpy(x.detach().numpy()).sin())
    assert "the gradient of args[0] was not compared with the reference" in str(checked)


def test_a_result_without_a_gradient_gets_none_in_the_reference():
    def fn(x):
        return x.logsumexp(1).detach(), x.softmax(1)

    x = randn(4, 8, requires_grad=True)
    assert check(fn, (x,), lambda x: (x.logsumexp(1), x.softmax(1))).compared


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_module_is_compared_with_another_and_both_are_left_alone(dtype):
    ours, x = torch.nn.BatchNorm1d(8, dtype=dtype), learnt(dtype, 6, 8)
    theirs = copy.deepcopy(ours)
    assert "not compared" not in str(check(ours, (x,), theirs))
    assert (theirs.running_mean.any(), theirs.weight.dtype, theirs.weight.grad) == (0, dtype, None)
    ours.momentum = 0.5
    assert "self.running_mean" in finding(ours, (x,), theirs)


def test_random_functions_draw_alike():
    assert check(lambda x: F.dropout(x) * 1.0, (randn(4, 8),), F.dropout).compared
    assert "wrong result" in finding(
        lambda x: x + torch.rand(4, 8) * 1.1, (randn(4, 8),), lambda x: x + torch.rand(4, 8)
    )


def test_a_reference_that_is_noise_gives_no_pass():
    source = random.SystemRandom()
    with pytest.raises(ValueError, match="32 of the 32 elements of result"):
        check(torch.sin, (randn(4, 8),), lambda x: x + source.random())


def test_what_both_write_is_no_scratch_space():
    def doubling(by):
        return lambda x: x.mul_(by).sum() / by

    x = randn(4, 8, requires_grad=True) * 1
    assert "wrong values left in x" in finding(doubling(2), (x,), doubling(4))
    assert check(doubling(2), (x,), doubling(4), scratch="x").compared


def test_your_own_tolerance_wins():
    def rough(x):
        return x.exp() * 1.01

    assert check(rough, (randn(4, 8),), torch.exp, rtol=0.02).compared
    assert "wrong result" in finding(rough, (randn(4, 8).bfloat16(),), torch.exp, rtol=0.001)


def test_a_reference_that_cannot_be_used_is_no_finding():
    with pytest.raises(ValueError, match="reference must be a function"):
        check(torch.sin, (randn(3),), randn(3))
    with pytest.raises(ZeroDivisionError, match="the reference for sin fails"):
        check(torch.sin, (randn(3),), lambda x: 1 / 0)


def test_a_reference_works_where_a_library_has_replaced_its_op(monkeypatch):
    reference = torch.ops.aten.special_spherical_bessel_j0
    monkeypatch.setattr(torch.ops.aten, reference.__name__, object())
    assert check(lambda x: x.sin() / x, (torch.rand(4, 8) + 1,), reference).compared


def test_from_a_file_with_scripts(calls_file, command, run_script):
    text = """
        import copy
        BY = 1.1

        class Scaled(torch.nn.Linear):
            def forward(self, x):
                weight = self.weight * BY - self.weight.detach() * (BY - 1)
                return torch.nn.functional.linear(x, weight, self.bias)

        def exp(x): return x.exp() * BY
        def total(x): return x.sum(1, keepdim=BY > 1)
        def cut(x): return x.sin().detach() if BY > 1 else x.sin()

        def calls():
            yield exp, (randn(4, 8).bfloat16(),), {}, {"reference": torch.exp}
            yield total, lambda m, n: (randn(m, n),), {}, {"reference": lambda x: x.sum(1)}
            yield cut, (randn(4, 8, requires_grad=True),), {}, {"reference": torch.sin}
            ours, theirs = Scaled(8, 3), torch.nn.Linear(8, 3)
            theirs.load_state_dict(ours.state_dict())
            yield ours, (randn(4, 8),), {}, {"reference": theirs}
    """
    ran = command("check", calls_file(text), "--examples=0", "--jobs=1")
    assert sorted(f["op"] for f in ran.findings) == ["Scaled", "cut", "exp", "total"]
    assert [run_script(finding).returncode for finding in ran.findings] == [1] * 4
    calls_file(text.replace("1.1", "1.0"))
    assert [run_script(finding).returncode for finding in ran.findings] == [0] * 4
