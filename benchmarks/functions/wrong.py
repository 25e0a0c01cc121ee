"""Functions with a layout bug. Each is right on fresh contiguous tensors."""

import torch

from benchmarks.functions.kernels import as_packed, cells, learnt, plain, randn, row, with_strides

EXAMPLES = {}  # by name: the function, what makes its arguments, and the tensors to blame


def wrong(blamed, make):
    def register(fn):
        name = getattr(fn, "__name__", None) or fn._name
        EXAMPLES[name] = (getattr(fn, "apply", fn), make, set(blamed.split()))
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


@wrong("x", lambda: (randn(4, 8),))
def ignores_the_negative_bit(x):
    return with_strides(x, x.stride()).relu()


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


# Raising.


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


fakes_empty_like.register_fake(lambda x: torch.empty_like(x))
fakes_a_packed_result.register_fake(lambda x: x.new_empty(x.shape))
op_ignores_strides.register_fake(lambda x: x.new_empty(x.shape))
