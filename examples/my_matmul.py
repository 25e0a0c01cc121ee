"""A Triton kernel with a bug, for the README: pytest examples/my_matmul.py --triton-on-cpu"""

import torch
import triton
import triton.language as tl
from torch import randn

from stridecheck import check_layouts


@triton.jit
def kernel(a, b, c, M, N, K, B: tl.constexpr):
    m = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    n = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    total = tl.zeros((B, B), tl.float32)
    for start in range(0, K, B):
        k = start + tl.arange(0, B)
        x = tl.load(a + m * K + k[None, :], (m < M) & (k[None, :] < K), other=0.0)
        y = tl.load(b + k[:, None] * N + n, n < N, other=0.0)  # lacks `& (k[:, None] < K)`
        total += tl.dot(x, y)
    tl.store(c + m * N + n, total, (m < M) & (n < N))


def matmul(a, b):
    assert a.is_cuda
    (M, K), N = a.shape, b.shape[1]
    c = torch.empty(M, N, device="cuda")
    kernel[triton.cdiv(M, 32), triton.cdiv(N, 32)](a.contiguous(), b.contiguous(), c, M, N, K, 32)
    return c


def test_matmul():
    check_layouts(matmul, lambda m, n, k: (randn(m, k), randn(k, n)), reference=torch.matmul)
