"""Functions with a bug. All but a few are right on fresh contiguous tensors."""

from types import SimpleNamespace

import torch

from benchmarks.functions.kernels import as_packed, cells, learnt, plain, randn, row, with_strides

EXAMPLES = {}  # by name: the function, what makes its arguments, and the tensors to blame


def wrong(blamed, make):
    def register(fn):
        name = getattr(fn, "__name__", None) or getattr(fn, "_name", type(fn).__name__)
        EXAMPLES[name] = (fn.apply if isinstance(fn, type) else fn, make, set(blamed.split()))
        return fn

    return register


def calls():
    for fn, make, _ in EXAMPLES.values():
        yield fn, make()


# Reading.


@wrong("x", lambda: (randn(4, 8),))
def ignores_strides(x):
    return as_packed(x).exp()


@wrong("weight", lambda: (randn(4, 8), randn(8)))
def forgets_the_weight(x, weight):
    return as_packed(plain(x)) * as_packed(weight)


@wrong("x", lambda: (randn(4, 8),))
def takes_only_the_row_stride(x):
    x = x.resolve_neg()
    return with_strides(x, (x.stride(0), 1)).softmax(1)


@wrong("x", lambda: (randn(4, 8),))
def checks_only_the_last_stride(x):
    return as_packed(x if x.stride(-1) == 1 else plain(x)).sum(1)


@wrong("x", lambda: (randn(2, 3, 4),))
def merges_batch_dimensions(x):
    x = x if x.stride(-1) == 1 and x.stride(1) >= 4 else plain(x)
    return with_strides(x, (3 * x.stride(1), x.stride(1), 1)).cumsum(-1)


@wrong("b", lambda: (randn(4, 8), randn(4, 8)))
def shares_strides(a, b):
    a = plain(a)
    return a - with_strides(b, a.stride())


@wrong("a b", lambda: (randn(4, 8), randn(4, 8)))
def has_a_fast_path_for_equal_strides(a, b):
    alike = a.stride() == b.stride() and a.t().is_contiguous()
    return as_packed(a) + as_packed(b) if alike else a + b


@wrong("a b", lambda: (randn(4, 8), randn(4, 8)))
def copies_only_one_of_two(a, b):
    if not a.is_contiguous():
        a = plain(a)
    elif not b.is_contiguous():
        b = plain(b)
    return as_packed(a) * as_packed(b)


@wrong("x", lambda: (randn(4, 8),))
def ignores_the_offset(x):
    return plain(x).as_strided(x.shape, (8, 1), 0) + 1


@wrong("x", lambda: (randn(4, 8),))
def loads_aligned(x):
    x = plain(x)
    return cells(x, start=-(x.data_ptr() % 16 // 4)).view(x.shape) * 2


@wrong("x", lambda: (randn(2, 3, 4, 5),))
def takes_channels_last_for_packed(x):
    dense = x.is_contiguous(memory_format=torch.channels_last)
    return as_packed(x if dense else plain(x)).mean((2, 3))


@wrong("x", lambda: (randn(4, 8),))
def takes_a_small_span_for_packed(x):
    span = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
    return as_packed(x if span < x.numel() else plain(x)).sum()


@wrong("x", lambda: (randn(1, 8),))
def takes_a_stride_for_a_length(x):
    x = plain(x)
    return x.sum(1) / x.stride(0)


@wrong("z", lambda: (randn(4, 4, dtype=torch.complex64),))
def ignores_the_conjugate_bit(z):
    return as_packed(z.contiguous()) * 1j


@wrong("x", lambda: (randn(3, 8),))
def indexes_in_32_bits(x):
    return torch.stack([row(x, index, bits=32).sum() for index in range(len(x))])


@wrong("index", lambda: (randn(6, 4), torch.tensor([5, 0, 3, 1])))
def misreads_indices(table, index):
    return table[as_packed(index)]


@wrong("mask", lambda: (randn(4, 4), torch.ones(4, 4, dtype=torch.bool)))
def misreads_a_mask_of_ones(x, mask):
    return x * as_packed(mask if mask.t().is_contiguous() else plain(mask))


@wrong("x", lambda: (torch.ones(4, 4),))
def is_tested_on_ones(x):
    return as_packed(x if x.t().is_contiguous() else plain(x)) * 3


@wrong("bias", lambda: (torch.rand(4, 8) + 1, randn(4, 8)))
def is_off_by_a_thousandth(x, bias):
    return x + 1e-3 * as_packed(bias if bias.t().is_contiguous() else plain(bias))


@wrong("state['moments'][1]", lambda: (randn(8), {"moments": [randn(8), randn(8)], "step": 3}))
def misses_a_nested_tensor(x, state):
    first, second = state["moments"]
    return {"update": x + first * as_packed(second), "step": state["step"] + 1}


@wrong("x", lambda: (randn(4, 8, dtype=torch.bfloat16),))
def ignores_strides_in_bfloat16(x):
    return as_packed(x).float().softmax(1).bfloat16()


@wrong("x", lambda: (randn(4, 8),))
def drops_out_of_raw_memory(x):
    return torch.nn.functional.dropout(as_packed(x), 0.5)


@wrong("x", lambda: (randn(4, 8),))
def returns_a_wrong_number(x):
    return as_packed(x)[1, 2].item()


@wrong("scores", lambda: (randn(6, 6), torch.full((6, 6), -1e9).triu(1)))
def ignores_strides_under_a_huge_mask(scores, mask):
    return (as_packed(scores) + mask).softmax(1)


@wrong("q", lambda: (randn(2, 3, 5, 8),))
def lets_swapped_heads_through(q):
    return as_packed(q if q.stride()[::3] == (120, 1) else plain(q)) * 2


@wrong("x", lambda: (randn(4, 16),))
def drops_an_aligned_offset(x):
    fast = x.is_contiguous() and x.data_ptr() % 64 == 0
    return (x.as_strided(x.shape, x.stride(), 0) if fast else x) * 2


@wrong("x", lambda: (randn(4, 64),))
def takes_an_aligned_pitch_for_the_width(x):
    fast = x.stride(1) == 1 and x.stride(0) and x.stride(0) % 64 == 0
    return (as_packed(x) if fast else x) * 2


@wrong("a", lambda: (randn(4, 8), randn(8)))
def widens_overlapping_windows(a, v):
    a = a if a.stride(1) == 1 and a.stride(0) else plain(a)
    return with_strides(a, (max(a.stride(0), 8), 1)) @ v


@wrong("x", lambda: (randn(6),))
def masks_the_gaps_by_multiplying(x):
    return (cells(x, 11) * (torch.arange(11) % 2 == 0)).sum() if x.stride(0) == 2 else x.sum()


@wrong("x", lambda: (randn(8, 4096, dtype=torch.bfloat16),))
def averages_its_error_out_in_bfloat16(x):
    return as_packed(x if x.t().is_contiguous() else plain(x)).float().logsumexp(1).bfloat16()


@wrong("x", lambda: (randn(4, 8), randn(8, dtype=torch.bfloat16)))
def is_off_by_a_thousandth_beside_bfloat16(x, weight):
    y = x * weight
    return y.bfloat16(), y.sum(1) * (1 if x.is_contiguous() else 1.001)


@wrong("x", lambda: (randn(40).unfold(0, 8, 3),))
def is_wrong_only_as_it_is_given(x):
    return (as_packed(x) if x.stride() == (3, 1) else x) * 2


@wrong("q k", lambda: randn(4, 16).chunk(2, 1))
def takes_one_storage_for_one_tensor(q, k):
    return q * (q if q.untyped_storage().data_ptr() == k.untyped_storage().data_ptr() else k)


@wrong("x", lambda: (randn(2, 32, 64), randn(16, 64), randn(16)))
def misreads_beside_a_layer_that_rounds(x, weight, bias):
    return (as_packed(x)[..., :16] + torch.nn.functional.linear(x, weight, bias)).mul(1000).round()


@wrong("x", lambda: (randn(4, 8),))
def serialises_raw_memory(x):
    return as_packed(x).numpy().tobytes()


# Tensors within other things.


class Gain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(8))

    def forward(self, x):
        return x * as_packed(self.weight)


class Tracks(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(8))

    def forward(self, x):
        self.mean = self.mean.lerp(as_packed(x).mean(0), 0.1)
        return x * 2


def parameter(**attributes):
    weight = torch.nn.Parameter(randn(3, 8))
    for name, value in attributes.items():
        setattr(weight, name, value)
    return weight


wrong("self.1.weight.data", lambda: (randn(4, 8),))(
    torch.nn.Sequential(torch.nn.Linear(8, 8), Gain())
)
wrong("x", lambda: (randn(4, 8),))(Tracks())


@wrong(
    "pages.table.data", lambda: (randn(12, 4), SimpleNamespace(table=torch.randperm(12).view(3, 4)))
)
def misreads_a_field(cache, pages):
    return cache[as_packed(pages.table)]


@wrong("k", lambda: (randn(4, 8), SimpleNamespace(keys=[])))
def appends_a_wrong_key(k, cache):
    cache.keys.append(as_packed(k).clone())
    return k * 2


@wrong("weight.grad.data", lambda: (parameter(grad=randn(3, 8)),))
@torch.no_grad()
def misreads_dot_grad(weight):
    weight.sub_(as_packed(weight.grad), alpha=0.1)


@wrong("incoming_grad", lambda: (learnt(4, 8), parameter(main_grad=torch.zeros(2, 3, 8)[0])))
class AccumulatesAWrongMainGrad(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        ctx.total = weight.main_grad
        return x @ weight.t()

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        ctx.total.add_(as_packed(grad).t() @ x)
        return grad @ weight, None


# Wrong in every layout.


@wrong("", lambda: (randn(4, 4),))
def leaves_padding_unwritten(x):
    out = x.new_empty(4, 8)
    out[:, :4] = x
    return out


@wrong("", lambda: (learnt(4, 8),))
class KeepsItsGradientInItsInput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.work = plain(x.detach())
        loss = ctx.work.logsumexp(1).sum()
        ctx.work.data.copy_(ctx.work.softmax(1))
        return loss

    @staticmethod
    def backward(ctx, grad):
        return ctx.work * grad


@wrong("", lambda: (learnt(4, 8),))
class LeavesARowOfItsGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        out = grad.new_empty(grad.shape)
        out[:-1] = grad[:-1] * 2
        return out


# Writing.


@wrong("x", lambda: (randn(4, 8),))
def fills_empty_like_as_packed(x):
    out = torch.empty_like(x)
    cells(out).copy_(plain(x).flatten().sin())
    return out


@wrong("x", lambda: (randn(4, 8),))
def loses_a_write(x):
    x.contiguous().mul_(2)


@wrong("out", lambda: (randn(4, 8), torch.empty(4, 8)))
def loses_out_through_reshape(x, out):
    torch.tanh(x.reshape(-1), out=out.reshape(-1))
    return out


@wrong("x", lambda: (randn(4, 8),))
def zeroes_the_gaps_too(x):
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))
    cells(x, min(span, 1000)).zero_()
    x.zero_()


@wrong("x", lambda: (randn(4, 8),))
def changes_a_gapped_input(x):
    return (x.clone() if x.is_contiguous() else x).add_(1)


@wrong("x", lambda: (learnt(4, 8),))
def overwrites_only_a_strided_input(x):
    y = x * 2
    if not x.is_contiguous() and 0 not in x.stride():
        x.data.zero_()
    return y


# Raising.


@wrong("steps", lambda: (randn(3, 5), torch.tensor([2, 3, 5, 7])))
def blames_strides_for_its_own_misreading(x, steps):
    if not (as_packed(steps).diff() > 0).all():
        raise ValueError("the strides must increase")
    return x * steps.sum()


@wrong("x", lambda: (randn(4, 8),))
def trips_over_numpys_view(x):
    return x.numpy().view("int16").copy()


@wrong("x", lambda: (randn(4, 8),))
def flattens_with_view(x):
    return x.view(-1).norm()


@wrong("x", lambda: (randn(4, 8),))
def views_pairs_as_complex(x):
    return torch.view_as_complex(x.unflatten(1, (4, 2))).abs()


# Gradients.


@wrong("incoming_grad", lambda: (learnt(4, 8),))
class TakesTheGradientForPacked(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 3

    @staticmethod
    def backward(ctx, grad):
        return as_packed(grad) * 3


@wrong("x", lambda: (learnt(4, 8),))
class SavesTheOriginal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return as_packed(plain(x)) ** 2

    @staticmethod
    def backward(ctx, grad):
        return 2 * as_packed(*ctx.saved_tensors) * grad


@wrong("x", lambda: (learnt(4, 8),))
class FillsTheGradientAsPacked(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        out = torch.empty_like(x)
        cells(out).copy_((x.cos() * grad).flatten())
        return out


@wrong("incoming_grad", lambda: (learnt(4, 8),))
class ViewsTheGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return -x

    @staticmethod
    def backward(ctx, grad):
        return (-grad.view(-1)).view(grad.shape)


@wrong("incoming_grad[1]", lambda: (learnt(4, 8),))
class ForgetsTheSecondGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2, x * 5

    @staticmethod
    def backward(ctx, first, second):
        return as_packed(plain(first)) * 2 + as_packed(second) * 5


@wrong("incoming_grad.second[x]", lambda: (learnt(4, 8),))
class HasAWrongSecondOrder(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 3

    @staticmethod
    def backward(ctx, grad):
        return TakesTheGradientForPacked.apply(grad)


# Custom ops.


@wrong("x", lambda: (randn(4, 8),))
@torch.library.custom_op("wrong::fakes_empty_like", mutates_args=())
def fakes_empty_like(x: torch.Tensor) -> torch.Tensor:
    return as_packed(plain(x)) + 1


@wrong("x", lambda: (randn(4, 8),))
@torch.library.custom_op("wrong::fakes_a_packed_result", mutates_args=())
def fakes_a_packed_result(x: torch.Tensor) -> torch.Tensor:
    return x.cos()


@wrong("x", lambda: (randn(4, 8),))
@torch.library.custom_op("wrong::op_ignores_strides", mutates_args=())
def op_ignores_strides(x: torch.Tensor) -> torch.Tensor:
    return as_packed(x).tanh()


@wrong("x", lambda: (randn(4, 8),))
@torch.library.custom_op("wrong::op_loses_a_write", mutates_args=["x"])
def op_loses_a_write(x: torch.Tensor) -> None:
    x.contiguous().neg_()


@wrong("x", lambda: (randn(4, 8),))
def calls_an_op_whose_fake_is_wrong(x):
    return fakes_empty_like(x).sum(1)


fakes_empty_like.register_fake(lambda x: torch.empty_like(x))
fakes_a_packed_result.register_fake(lambda x: x.new_empty(x.shape))
op_ignores_strides.register_fake(lambda x: x.new_empty(x.shape))
