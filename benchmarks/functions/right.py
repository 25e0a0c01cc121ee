"""Functions with no layout bug, whose results a naive comparison would call wrong."""

import random

import torch
from torch import nn
from torch.nn import functional

from benchmarks.functions.kernels import as_packed, learnt, plain, randn, row, steps, with_strides

EXAMPLES = {}  # by name: the function, and what makes its arguments


def right(make):
    def register(fn):
        name = getattr(fn, "__name__", None) or getattr(fn, "_name", type(fn).__name__)
        EXAMPLES[name] = (fn.apply if isinstance(fn, type) else fn, make)
        return fn

    return register


def calls():
    for fn, make in EXAMPLES.values():
        yield fn, make()


# Rounding.


@right(lambda: (learnt(64, 257),))
def sums_many(x):
    return x.sum(0), x.sum(1), x.sum()


@right(lambda: (randn(32, 64) + 1000,))
def cancels(x):
    return (x * x).mean(1) - x.mean(1) ** 2


@right(lambda: (learnt(16, 33),))
def sums_to_zero(x):
    return (x - x.mean(1, keepdim=True)).sum(1)


@right(lambda: (randn(16, 48, dtype=torch.bfloat16), randn(48, 16, dtype=torch.bfloat16)))
def multiplies_in_bfloat16(a, b):
    return a @ b


@right(lambda: (learnt(8, 32), learnt(32, 8)))
def autocasts(a, b):
    with torch.autocast("cpu", torch.bfloat16):
        return (a @ b).float().softmax(1)


@right(lambda: (1 / (steps(5, 1) + steps(1, 5) + 1), randn(5, 2)))
def solves_a_hilbert_system(a, b):
    return torch.linalg.solve(a @ a.t() + 1e-5 * torch.eye(5), b)


@right(lambda: (learnt(2, 4, 6, 6), learnt(3, 4, 3, 3)))
def convolves(x, weight):
    return functional.conv2d(x, weight, padding=1).relu()


@right(lambda: (learnt(1, 2, 5, 8), learnt(1, 2, 5, 8), learnt(1, 2, 5, 8)))
def attends(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


@right(lambda: (randn(6, 10, dtype=torch.complex64),))
def transforms_and_back(z):
    return torch.fft.ifft2(torch.fft.fft2(z)) - z


@right(lambda: (randn(16, 40),))
def quantises(x):
    return (x / x.norm(dim=1, keepdim=True) * 3000).round().to(torch.int16)


@right(lambda: (randn(3, 5, 5),))
def takes_a_determinant_that_may_be_zero(a):
    return torch.linalg.slogdet(a).logabsdet


@right(lambda: (learnt(2, 3, 5, 5), randn(2, 3, 3, 2) / 2))
def resamples(x, grid):
    return functional.grid_sample(x, grid, align_corners=False)


@right(lambda: (learnt(30, 8),))
def measures_distances_to_itself(x):
    return torch.cdist(x, x)


@right(lambda: (randn(1, 256, 256), randn(4, 256) / 16, randn(4)))
def quantises_level_by_level(x, weight, bias):
    rest = functional.linear(x, weight, bias).tanh()
    for level in range(8):
        rest = rest - (rest * 7**level).round() / 7**level
    return (rest * 7**8).round().long()


@right(lambda: (randn(64, 512),))
def quantises_by_a_sum_in_its_own_order(x):
    squares = x.square().numpy()[:, :: 1 if x.is_contiguous() else -1]
    norms = torch.from_numpy(squares.cumsum(1)[:, -1:]).sqrt()
    return (x / norms * 20000).round().int()


@right(lambda: (randn(16, 64, dtype=torch.bfloat16), randn(64, dtype=torch.bfloat16)))
def has_two_paths_in_bfloat16(x, weight):
    if x.is_contiguous():
        return (x * x.square().mean(1, True).rsqrt() * weight).float().softmax(1)
    return functional.rms_norm(x, weight.shape, weight, 0.0).float().softmax(1)


# Random numbers.


@right(lambda: (learnt(4, 8),))
def drops_out(x):
    return functional.dropout(x, 0.5)


@right(lambda: (randn(4, 8),))
def adds_noise(x):
    return x + torch.randn_like(x)


@right(lambda: (randn(4, 8),))
def initialises(x):
    return x.normal_()


@right(lambda: (torch.rand(4, 8), torch.Generator().manual_seed(1)))
def samples(probabilities, generator):
    return torch.bernoulli(probabilities, generator=generator)


@right(lambda: (randn(4, 8),))
def rolls_by_chance(x):
    return x.roll(random.randrange(8), 1) * random.random()


# Memory that nothing has written.


@right(lambda: (randn(4, 8),))
def returns_a_workspace(x):
    return x.amax(1), torch.empty_like(x)


@right(lambda: (randn(4, 8), torch.empty(4, 8)))
def writes_to_out(x, out):
    torch.exp(x, out=out)


# NaNs and ties.


@right(lambda: (learnt(4, 8),))
def gives_nans(x):
    return x.log(), x / x.relu()


@right(lambda: (learnt(4, 6), torch.ones(4, 6, dtype=torch.bool).tril(-1)))
def masks_a_whole_row(x, mask):
    return x.masked_fill(~mask, -torch.inf).softmax(1)


@right(lambda: (learnt(5, 7),))
def takes_medians(x):
    return x.kthvalue(3, 0), x.median(), x.mode(1)


@right(lambda: (randn(6, 20).round(),))
def breaks_ties(x):
    return x.topk(3), x.argmax(), x.sort(0)


@right(lambda: (learnt(1, 3, 6, 6),))
def pools(x):
    return functional.max_pool2d(x, 2, return_indices=True)


# State.


class Counts(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class Averages(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(8))

    def forward(self, x):
        return x - self.mean.lerp_(x.detach().mean(0), 0.1)


right(lambda: (randn(4, 8),))(Counts())
right(lambda: (learnt(4, 8),))(Averages())
right(lambda: (learnt(4, 6),))(nn.Linear(6, 8))
right(lambda: (learnt(4, 3, 5, 5),))(nn.BatchNorm2d(3))
right(lambda: (learnt(5, 2, 4),))(nn.LSTM(4, 3, num_layers=2, dropout=0.3))
right(lambda: (learnt(3, 4),))(nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4)))


class Caches(nn.Linear):
    def __init__(self):
        super().__init__(8, 8)
        self.both, self.length = torch.zeros(2, 6, 8), 0
        self.keys = self.both[0]

    def forward(self, x):
        self.keys[self.length : self.length + len(x)] = super().forward(x)
        self.length += len(x)
        return self.keys.sum(0)


def with_a_gradient():
    weight = nn.Parameter(randn(4, 8))
    weight.grad = randn(4, 8)
    return (weight,)


right(lambda: (randn(3, 8),))(Caches())
right(lambda: (learnt(2, 5, 16),))(nn.TransformerEncoderLayer(16, 2, 8, batch_first=True))


@right(with_a_gradient)
@torch.no_grad()
def descends(weight):
    weight.sub_(weight.grad, alpha=0.1)


# Scratch space.


@right(lambda: (learnt(4, 8),))
class OwnsUpToOverwritingItsInput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.work = plain(x.detach())
        loss = ctx.work.logsumexp(1).sum()
        ctx.work.data.copy_(ctx.work.softmax(1))
        torch.autograd.graph.increment_version(ctx.work)
        return loss

    @staticmethod
    def backward(ctx, grad):
        return ctx.work * grad


@right(lambda: (learnt(4, 8),))
class OverwritesTheGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 3

    @staticmethod
    def backward(ctx, grad):
        return plain(grad).mul_(3)


# Refusals.


@right(lambda: (randn(4, 8),))
def asserts_contiguity(x):
    assert x.is_contiguous()
    return x.view(-1) * 2


@right(lambda: (randn(4, 8),))
def wants_rows(x):
    if x.stride(-1) != 1:
        raise ValueError("unsupported input")
    return x.sum(1)


@right(lambda: (randn(4, 8),))
def wants_alignment(x):
    torch._check(x.data_ptr() % 16 == 0, lambda: "x must be 16-byte aligned")
    return x + 1


@right(lambda: (randn(4, 8),))
def dispatches_by_a_predicate(x):
    if not any(supports(x) for supports in (torch.Tensor.is_contiguous, torch.Tensor.is_complex)):
        raise KeyError("no operator was found")
    return x * 2


@right(lambda: (randn(9, 4), torch.tensor([0, 2, 5, 9])))
def checks_values_and_then_the_layout(x, ends):
    assert (ends.diff() > 0).all()
    assert ends.is_contiguous()
    return x * ends[1]


# Others.


@right(lambda: (randn(4, 8),))
def ignores_the_negative_bit(x):  # which is tried only if it is asked for
    return with_strides(x, x.stride()).relu()


@right(lambda: (learnt(4, 8),))
class SavesAContiguousCopy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x := plain(x))
        return as_packed(x) ** 2

    @staticmethod
    def backward(ctx, grad):
        return 2 * ctx.saved_tensors[0] * grad


@right(lambda: (learnt(10),))
def frames_a_signal(x):
    return x.as_strided((4, 7), (x.stride(0), x.stride(0))).sin()


@right(lambda: (learnt(4, 8),))
def may_return_a_view(x):
    return x.reshape(8, 4), x.contiguous(), x.t()


@right(lambda: (randn(3, 8),))
def indexes_in_64_bits(x):
    return torch.stack([row(x, index).sum() for index in range(len(x))])


@right(lambda: (randn(6, 4), torch.tensor([5, 0, 5, 1]), randn(4, 4)))
def accumulates(table, index, rows):
    table.index_add_(0, index, rows)


@right(lambda: (torch.eye(3) * 2,))
def needs_a_positive_definite_matrix(a):
    return torch.linalg.cholesky(a)


@right(lambda: (torch.eye(4).to_sparse(), randn(4, 3)))
def takes_a_sparse_matrix(a, x):
    return a @ x


@right(lambda: (learnt(4, 8),))
@torch.library.custom_op("right::keeps_the_order", mutates_args=())
def keeps_the_order(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x).copy_(x * 2)


@right(lambda: (randn(4, 8),))
@torch.library.custom_op("right::has_a_size_from_its_values", mutates_args=())
def has_a_size_from_its_values(x: torch.Tensor) -> torch.Tensor:
    return x[x > 0]


@right(lambda: (randn(4, 8), randn(4, 8)))
@torch.library.custom_op("right::steps_in_place", mutates_args=["weight"])
def steps_in_place(weight: torch.Tensor, grad: torch.Tensor) -> None:
    weight.sub_(grad, alpha=0.1)


keeps_the_order.register_fake(lambda x: torch.empty_like(x))
keeps_the_order.register_autograd(lambda ctx, grad: grad * 2)
has_a_size_from_its_values.register_fake(
    lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size())
)
