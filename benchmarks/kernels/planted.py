"""Triton kernels with bugs that can be switched on. With no bug, each is right for any sizes and
strides. Call `triton_on_cpu()` before importing this."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import randn


@triton.jit
def _matmul(a, b, c, M, N, K, am, ak, bk, bn, BUG: tl.constexpr):
    m = tl.program_id(0).to(tl.int64) * 16 + tl.arange(0, 16)[:, None]
    n = tl.program_id(1).to(tl.int64) * 16 + tl.arange(0, 16)[None, :]
    total = tl.zeros((16, 16), tl.float32)
    for step in range(K // 16 if BUG == "floor_k" else tl.cdiv(K, 16)):
        k = step * 16 + tl.arange(0, 16).to(tl.int64)
        in_a = k >= 0 if BUG == "no_k_mask" else k < K
        in_b = k >= 0 if BUG == "no_k_mask_b" else in_a
        columns = n >= 0 if BUG == "no_n_load_mask" else n < N
        x = tl.load(a + m * am + k[None, :] * ak, (m < M) & in_a[None, :], other=0.0)
        y = tl.load(b + k[:, None] * bk + n * bn, in_b[:, None] & columns, other=0.0)
        total += tl.dot(x, y)
    tl.store(c + m * N + n, total, (m < M + (BUG == "no_store_mask")) & (n < N))


_plans = {}


def matmul(a, b, bug=""):
    (M, K), N = a.shape, b.shape[1]
    strides = *a.stride(), b.stride(0), 1 if bug == "stride_ignored" else b.stride(1)
    if bug == "plan_cache":
        strides = _plans.setdefault((M, N, K), strides)
    c = a.new_empty(M, N)
    _matmul[triton.cdiv(M, 16), triton.cdiv(N, 16)](a, b, c, M, N, K, *strides, bug)
    return c


@triton.jit
def _cross_entropy(x, t, loss, dx, V, s0, s1, st, BUG: tl.constexpr, B: tl.constexpr):
    row = tl.program_id(0) if BUG == "int32" else tl.program_id(0).to(tl.int64)
    at, target = tl.arange(0, B).to(tl.int64), tl.load(t + row * st)
    z = tl.load(x + row * s0 + at * s1, at < V, other=0.0 if BUG == "other_zero" else -float("inf"))
    top = tl.max(z)
    weights = tl.exp(z - top)
    total = tl.sum(weights)
    counts = target == target if BUG == "no_ignore_index" else target != -100
    picked = tl.load(x + row * s0 + target * s1, counts, other=0.0)
    tl.store(loss + row, tl.where(counts, tl.log(total) + top - picked, 0.0))
    tl.store(dx + row * V + at, tl.where(counts, weights / total - (at == target), 0.0), at < V)


@triton.jit
def _scale(dx, grad, out, V, stride, B: tl.constexpr):
    row, at = tl.program_id(0).to(tl.int64), tl.arange(0, B)
    scaled = tl.load(dx + row * V + at, at < V) * tl.load(grad + row * stride)
    tl.store(out + row * V + at, scaled, at < V)


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, t, bug):
        rows, V = x.shape
        loss, dx = x.new_empty(rows), x.new_empty(rows, V)
        strides = *x.stride(), 1 if bug == "target_stride" else t.stride(0)
        _cross_entropy[(rows,)](x, t, loss, dx, V, *strides, bug, triton.next_power_of_2(V))
        ctx.save_for_backward(dx)
        ctx.bug = bug
        return loss

    @staticmethod
    def backward(ctx, grad):
        (dx,) = ctx.saved_tensors
        if ctx.bug == "grad_ignored":
            return dx.clone(), None, None
        out, (rows, V) = torch.empty_like(dx), dx.shape
        stride = 1 if ctx.bug == "grad_stride" else grad.stride(0)
        _scale[(rows,)](dx, grad, out, V, stride, triton.next_power_of_2(V))
        return out, None, None


def cross_entropy(x, t, bug=""):
    return CrossEntropy.apply(x, t, bug)


def logits_and_targets(rows, classes):
    targets = torch.randint(classes, (rows + 1,))
    targets[0] = -100
    return randn(rows + 1, classes, requires_grad=True), targets


@triton.autotune([triton.Config({"B": 512}), triton.Config({"B": 32})], key=["N"])
@triton.jit
def _rms_norm(x, w, out, N, s0, s1, sw, BUG: tl.constexpr, B: tl.constexpr):
    row, squares = tl.program_id(0).to(tl.int64), tl.zeros((B,), tl.float32)
    end = min(N, 1024) if BUG == "long_rows" else N
    for start in range(0, end, 512 if BUG == "second_config" else B):
        at = start + tl.arange(0, B).to(tl.int64)
        values = tl.load(x + row * s0 + at * s1, at < N, other=0.0).to(tl.float32)
        squares += values * values
    count = tl.cdiv(N, 16) * 16 if BUG == "padded_mean" else N
    scale = tl.rsqrt(tl.sum(squares) / count + (0.0 if BUG == "no_eps" else 1e-6))
    for start in range(0, N, B):
        at = start + tl.arange(0, B).to(tl.int64)
        weight = tl.load(w + at * sw, at >= 0 if BUG == "no_weight_mask" else at < N)
        values = tl.load(x + row * s0 + at * s1, at < N)
        tl.store(out + row * N + at, (values * scale).to(weight.dtype) * weight, at < N)


def rms_norm(x, w, bug=""):
    out, (rows, N) = x.new_empty(x.shape), x.shape
    strides = N if bug == "row_stride" else x.stride(0), x.stride(1)
    _rms_norm[(rows,)](x, w, out, N, *strides, 1 if bug == "weight_stride" else w.stride(0), bug)
    return out


@triton.jit
def _add(x, y, out, N, BUG: tl.constexpr):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    within = at <= N if BUG == "mask_off_by_one" else at < N
    total = tl.load(x + at, within) + tl.load(y + at, within)
    tl.store(out + at, total, within)
    if BUG == "overwrites_input":
        tl.store(x + at, total, within)


def add(x, y, bug=""):
    out = torch.empty_like(x) if bug == "empty_like" else x.new_empty(x.shape)
    blocks = x.numel() // 64 if bug == "floor_grid" else triton.cdiv(x.numel(), 64)
    y = y if bug == "not_contiguous" else y.contiguous()
    _add[(blocks,)](x.contiguous(), y, out, x.numel(), bug)
    return out


class Kernel(NamedTuple):
    fn: Callable
    args: Callable
    reference: Callable
    bugs: dict[str, str]  # what the finding must say of each
    shape: Callable = lambda x, _: x.shape  # of its result

    def with_bug(self, bug):
        return partial(self.fn, bug=bug)


WRONG = "on packed tensors and against its reference"
KERNELS = [
    Kernel(
        matmul,
        lambda m, n, k: (randn(m, k), randn(k, n)),
        torch.matmul,
        {
            "stride_ignored": "wrong result, when b is",
            "plan_cache": "wrong result, when a is",
            "no_k_mask": "reads outside a, on packed",
            "no_k_mask_b": "reads outside b, on packed",
            "no_n_load_mask": "reads outside b, on packed",
            "no_store_mask": "writes outside c, on packed",
            "floor_k": f"wrong result, {WRONG}",
        },
        lambda a, b: (a.shape[0], b.shape[1]),
    ),
    Kernel(
        cross_entropy,
        logits_and_targets,
        partial(F.cross_entropy, reduction="none"),
        {
            "target_stride": "wrong result, when t is",
            "grad_stride": "wrong gradient of x, when incoming_grad is",
            "int32": "An index into x is off by a multiple of 2",
            "other_zero": f"wrong result, {WRONG}",
            "no_ignore_index": "reads 100 elements before the start of x",
            "grad_ignored": f"wrong gradient of x, {WRONG}",
        },
        lambda x, _: x.shape[:1],
    ),
    Kernel(
        rms_norm,
        lambda m, n: (randn(m, n).bfloat16(), randn(n).bfloat16()),
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-6),
        {
            "row_stride": "wrong result, when x is",
            "weight_stride": "wrong result, when w is",
            "no_weight_mask": "reads outside w, on packed",
            "padded_mean": f"wrong result, {WRONG}",
            "long_rows": f"wrong result, {WRONG}",
            "second_config": "in autotune configuration 2",
            "no_eps": f"wrong result, {WRONG}",
        },
    ),
    Kernel(
        add,
        lambda m, n: (randn(m, n), randn(m, n)),
        torch.add,
        {
            "not_contiguous": "wrong result, when y is",
            "empty_like": "wrong result, when x is transposed",
            "mask_off_by_one": "reads outside x, on packed",
            "floor_grid": "on packed tensors",
            "overwrites_input": f"wrong values left in x, {WRONG}",
        },
    ),
]
