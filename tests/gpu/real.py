"""On a GPU, the tests import this in place of stand_in.py."""

import triton
import triton.language as tl


@triton.jit
def double(
    x,
    out,
    s0,
    s1,
    n,
    WIDE: tl.constexpr,
    HINT: tl.constexpr,
    MASK_LOAD: tl.constexpr,
    MASK_STORE: tl.constexpr,
    B: tl.constexpr,
):
    row, at = tl.program_id(0), tl.arange(0, B)
    if WIDE:
        row, at = row.to(tl.int64), at.to(tl.int64)
    start = x + row * s0
    if HINT:
        start = tl.multiple_of(start, 16)
    v = tl.load(start + at * s1, at < n) if MASK_LOAD else tl.load(start + at * s1)
    if MASK_STORE:
        tl.store(out + row * n + at, v * 2, at < n)
    else:
        tl.store(out + row * n + at, v * 2)
