import copy
import pickle
import random

import numpy
import pytest
import torch
from torch import nn, randn
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.functions import right, wrong
from benchmarks.functions.kernels import as_packed, learnt
from stridecheck import check_layouts

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]


def finding(fn, *args, **options):
    with pytest.raises(AssertionError) as raised:
        check_layouts(fn, args, **options)
    return str(raised.value)


def test_a_gradient_that_is_shared_among_copies_is_said_to_be():
    def itself(x):
        return x.as_strided(x.shape, x.stride(), x.storage_offset())

    checked = check_layouts(itself, (randn(3, 4, requires_grad=True),), examples=0)
    assert any("only the sum of its copies' gradients" in note for note in checked.not_checked)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", wrong.EXAMPLES)
def test_a_wrong_function_fails_and_the_right_tensors_are_blamed(name, seed):
    fn, make, blamed = wrong.EXAMPLES[name]
    torch.manual_seed(seed)
    lines = finding(fn, *make(), seed=seed, examples=20 * seed).splitlines()
    assigned = {line.partition(" = ")[0].strip() for line in lines if " = " in line[:40]}
    assert {name for name in assigned if ":" not in name} == {*blamed, "result"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", right.EXAMPLES)
def test_a_right_function_passes(name, seed):
    fn, make = right.EXAMPLES[name]
    torch.manual_seed(seed)
    assert check_layouts(fn, make(), seed=seed, examples=20 * seed).compared > 1


def test_a_finding_says_which_layout_what_differs_and_what_to_do():
    text = finding(wrong.forgets_the_weight, randn(4, 8), weight := randn(8))
    assert "weight = weight.new_empty_strided((8,), (2,)).copy_(weight)" in text
    assert "result, when weight is gapped" in text
    assert "28 of 32 elements, by up to" in text
    assert "It ignores the strides of weight" in text
    assert weight.stride() == (1,)


def test_the_callers_tensors_modules_and_random_state_are_left_alone():
    module, generator = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout()), torch.Generator()
    x, total = learnt(4, 8), torch.zeros(8)

    def step(x, total):
        total += torch.rand(8, generator=generator) + random.random() + numpy.random.rand()
        module(x).sum().backward()
        return module(x)

    def state():
        held = x, total, module.state_dict(), torch.get_rng_state(), generator.get_state()
        versions = x._version, total._version, x.grad, module[0].weight.grad
        return copy.deepcopy((held, versions, random.getstate(), numpy.random.get_state()[1:3]))

    before = state()
    check_layouts(step, (x, total), examples=0)
    torch.testing.assert_close(state(), before, rtol=0, atol=0)


def test_refusals_are_counted_and_named():
    checked = check_layouts(right.wants_rows, (randn(4, 8),))
    assert list(checked.refused) == ["ValueError: unsupported input"]
    assert "refused, " in str(checked)


def test_an_assert_about_values_that_a_wrong_read_trips_is_no_refusal():
    def positive(x):
        assert (as_packed(x) > 0).all(), "must be positive"
        return x * 2

    assert "must be positive" in finding(positive, torch.rand(4, 8))


def test_only_pytorchs_own_view_may_refuse_by_pytorchs_error():
    def view_heads(x):
        return x.view(-1) * 2

    assert check_layouts(torch.Tensor.view, (randn(4, 8), -1), examples=0).refused
    assert "view size is not compatible" in finding(view_heads, randn(4, 8))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda fn: torch.jit.trace(fn, randn(4, 8)),
        pytest.param(lambda fn: torch.compile(fn, backend="eager"), marks=pytest.mark.slow),
    ],
)
def test_an_inner_view_trips_however_it_is_wrapped(wrap):
    assert "is transposed" in finding(wrap(wrong.flattens_with_view), randn(4, 8), examples=0)


def test_a_backward_pass_that_refuses_does_not_excuse_the_forward_one():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return as_packed(x) * 2

        @staticmethod
        def backward(ctx, grad):
            assert ctx.saved_tensors[0].is_contiguous()
            return grad * 2

    assert "result, when x is transposed" in finding(Double.apply, learnt(4, 8))


def test_a_function_may_need_the_layout_that_it_is_given():
    def channels_last(x):
        assert x.is_contiguous(memory_format=torch.channels_last)
        return x * 2

    x = randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    checked = check_layouts(channels_last, (x,))
    assert (checked.compared > 1, len(checked.refused)) == (True, 1)


@pytest.mark.parametrize(
    "fn", [lambda x: x.sum(1), lambda x: x @ x.t(), lambda x: (x * 10).softmax(1), torch.exp]
)
def test_one_part_in_a_thousand_shows(fn):
    def off(x):
        return fn(x) * (1 if x.is_contiguous() else 1.001)

    x = randn(16, 256)
    assert "result, when x is transposed" in finding(off, x)
    assert check_layouts(off, (x,), rtol=1e-2, atol=1e-3, examples=0).compared > 1


TABLE = randn(4)


@pytest.mark.parametrize(
    ("fn", "args", "note"),
    [
        (lambda x, i: x[i], (randn(4, 8), torch.zeros(3, dtype=torch.long)), "i was weak"),
        (lambda x, a: a @ x, (randn(4, 8), torch.eye(4).to_sparse()), "a is sparse"),
        (lambda x: x + TABLE, (randn(4),), "TABLE is a global"),
        (lambda x: (x + 1, torch.empty(3)), (randn(4),), "3 of the 3 elements of result[1]"),
        (lambda x: (x + 1, object()), (randn(4),), "result[1] is a object"),
        (lambda x: x.detach() + 1, (learnt(4),), "gradients were left out"),
        (lambda a, b: a + b, [randn(4)] * 2, "b is a again"),
        (lambda x: x + 1, (randn(5000, 2),), "far strides were not tried"),
    ],
)
def test_what_was_left_out_is_said(fn, args, note):
    assert note in str(check_layouts(fn, args, examples=0))


@pytest.mark.filterwarnings("ignore")
def test_nested_and_quantised_arguments_are_passed_through():
    q = torch.quantize_per_tensor(randn(4), 0.1, 0, torch.qint8)
    n = torch.nested.nested_tensor([randn(2), randn(3)])
    checked = check_layouts(lambda x, q, n: n * (x + q.dequantize()).sum(), (randn(4), q, n))
    assert checked.varied == ("x",)
    assert checked.not_checked[:2] == (
        "q is quantised, and was not varied",
        "n is nested, and was not varied",
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.uint16, torch.chalf, torch.bool])
def test_any_dtype_is_laid_out(dtype):
    x = (torch.arange(32).view(4, 8) % 3).float().to(dtype)
    assert check_layouts(torch.clone, (x,), examples=0).compared > 5
    assert "transposed" in finding(lambda x: as_packed(x).clone(), x)


def test_a_tensor_that_is_given_twice_stays_one():
    x = randn(4, 8)
    assert "when a is" in finding(lambda a, b: as_packed(a) * 2 if a is b else a + b, x, x)


@pytest.mark.parametrize(
    ("fn", "make", "options"),
    [
        (wrong.forgets_the_weight, lambda: (randn(4, 8), randn(8)), {"skip_args": ["weight"]}),
        (wrong.forgets_the_weight, lambda: (randn(4, 8), randn(8)), {"skip_args": 1}),
        (wrong.indexes_in_32_bits, lambda: (randn(3, 8),), {"skip_layouts": "far"}),
        (
            wrong.changes_a_gapped_input,
            lambda: (randn(4, 8),),
            {"scratch": "x", "skip_layouts": "expanded"},
        ),
        (wrong.SavesTheOriginal.apply, lambda: (learnt(4, 8),), {"gradients": False}),
    ],
)
def test_each_keyword_leaves_out_what_it_names(fn, make, options):
    assert check_layouts(fn, make(), examples=0, **options).not_checked


def test_scratch_space_can_be_ruled_out():
    fn = right.OwnsUpToOverwritingItsInput.apply
    assert "x after the call" in finding(fn, learnt(4, 8), scratch=[])


@pytest.mark.parametrize(
    ("fn", "args", "options", "message"),
    [
        (torch.sin, randn(3), {}, r"args must be a tuple, as in \(x,\), not a tensor"),
        (max, (1, 2), {}, "no tensor among the arguments"),
        ("sin", (randn(3),), {}, "fn must be a function"),
        (wrong.SavesTheOriginal, (randn(3),), {}, r"give SavesTheOriginal\.apply"),
        (torch.sin, (randn(3),), {"rtol": -1}, "rtol must be a number from 0"),
        (torch.sin, (randn(3),), {"skip_layouts": ["gaped"]}, "did you mean 'gapped'"),
        (lambda weight: weight, (randn(3),), {"skip_args": ["wieght"]}, "did you mean 'weight'"),
        (nn.LazyLinear(2), (randn(3),), {}, "a lazy module"),
        (torch.empty_like, (randn(3),), {}, "differs between two runs"),
        (lambda x: None, (randn(3),), {}, "returns no elements"),
        (torch.sin, (torch.eye(2).to_sparse(),), {}, "none of its tensors"),
        (lambda x: torch._assert(False, "no"), (randn(3),), {}, "fails on the arguments"),
    ],
)
def test_what_cannot_be_checked_never_passes(fn, args, options, message):
    with pytest.raises(ValueError, match=message):
        check_layouts(fn, args, **options)


def test_a_call_that_fails_as_given_raises_its_own_error():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        check_layouts(torch.mm, (randn(2, 3), randn(2, 3)))


def test_an_error_that_pytorchs_rounding_brings_about_is_no_finding():
    x = torch.full((11, 16, 14, 4), 0.1)

    total = x.sum().item()

    def invert(y):
        return torch.linalg.inv((y.sum() == total).float().view(1, 1))

    assert "ops round otherwise" in str(check_layouts(invert, (x,), examples=0))


def test_a_singular_matrix_that_rounding_does_not_explain_is_a_finding():
    def invert(a):
        torch.linalg.inv(torch.full((1, 1), float(a.stride(0))))  # as if a pivot came out as 0
        return torch.linalg.inv(a + torch.eye(5) * 10)

    assert "singular" in finding(invert, randn(5, 5))


def test_a_result_that_is_all_noise_hides_nothing_larger_than_noise():
    torch.manual_seed(2)
    a = (randn(3, 5, 5) + 4 * torch.eye(5)).requires_grad_()
    assert check_layouts(torch.logdet, (a,), examples=20).compared > 30
    assert "transposed" in finding(lambda x: (as_packed(x) - x.mean(1, True)).sum(1), randn(4, 8))


def test_an_error_that_sticks_to_the_process_is_not_put_down_to_rounding():
    broken = []

    def sticky(x):
        if broken or not torch.equal(as_packed(x), x):
            broken.append(True)
            raise RuntimeError("an illegal memory access was encountered")
        return x + 1

    assert "illegal memory access" in finding(sticky, randn(4, 8))


class Flawed(TorchDispatchMode):
    """Stands for a PyTorch whose `op` is wrong where `when` holds."""

    def __init__(self, when, op=torch.ops.aten.tanh.default):
        super().__init__()
        self.when, self.op = when, op

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result = op(*args, **kwargs or {})
        return result + 1 if op is self.op and self.when(args[0]) else result


def test_a_fault_in_one_of_pytorchs_ops_is_put_down_to_it():
    x = randn(3, 8)
    with Flawed(lambda x: 0 in x.stride()):
        assert "PyTorch's own aten.tanh is wrong" in finding(lambda x: x.tanh() * 2, x)
    assert "PyTorch" not in finding(lambda x: as_packed(x.tanh()), x)


def test_far_strides_test_the_function_itself():
    x, far = randn(3, 8), {"examples": 0}
    with Flawed(lambda x: x.stride(0) > 2**28):
        assert "own aten.tanh is wrong" in str(check_layouts(lambda x: x.tanh(), (x,), **far))
        assert "32-bit" in finding(torch.tanh, x, **far)
        assert "overflows" in finding(lambda x: (x.tanh(), wrong.indexes_in_32_bits(x)), x, **far)


@pytest.mark.slow
def test_a_compiled_function_is_compiled_for_every_layout():
    def backend(graph, _):
        return lambda *xs: graph(*(as_packed(x) if x.stride() == (0, 1) else x for x in xs))

    fn = torch.compile(lambda a, b: a.sum() + b.cos(), backend=backend, dynamic=False)
    assert "when b is expanded" in finding(fn, randn(3, 4, 5), randn(4, 8))
    whole = torch.compile(lambda x: x.tan(), backend="eager", fullgraph=True, dynamic=False)
    assert check_layouts(whole, (randn(4, 8),), examples=0).compared > 8
    assert whole(torch.zeros(7)).tolist() == [0] * 7


@pytest.mark.parametrize("fn", [torch.sum, lambda x: x.mean() * 3])
def test_the_drift_of_pytorchs_own_long_sum_is_no_finding(fn):
    x = torch.full((11, 16, 14, 4), 0.1)
    assert "ops round otherwise" in str(check_layouts(fn, (x,), examples=0))


def test_that_drift_hides_no_fault_of_its_own_size():
    def one_term_short(x):
        return x.sum() - (0 if x.is_contiguous() else 0.1)

    assert "wrong result" in finding(one_term_short, torch.full((11, 16, 14, 4), 0.1))


def test_a_sign_that_rounding_picks_among_equal_values_is_no_finding():
    def off_centre(x):  # as if the order of the sum moved it by 16 eps
        return (x.mean(0) * (1 + 2e-6 * (1 if x.stride(0) else -1)) - x[0]).sign()

    assert "ties or rounding" in str(check_layouts(off_centre, (torch.randn(5, 4),)))
    with pytest.raises(AssertionError, match="expanded"):
        check_layouts(lambda x: (x[0] + (0 if x.stride(0) else 9)).sign(), (torch.randn(5, 8),))


def test_far_strides_are_left_out_for_a_function_that_pickles_its_argument():
    def remembering(x):
        return x * bool(pickle.dumps(x))

    assert "far strides" in str(check_layouts(remembering, (torch.randn(3, 2),), examples=0))


def test_an_argument_may_be_a_tuple_that_refuses_len():
    class Label(tuple):
        def __len__(self):
            raise NotImplementedError

    assert check_layouts(lambda x, label: x * label[0], (torch.randn(2, 3), Label([2]))).compared
