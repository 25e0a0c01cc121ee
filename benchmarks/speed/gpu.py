"""What checks cost on CUDA, beside the calls that they make and the same work on the CPU."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch

from benchmarks.speed.command import run, stridecheck
from stridecheck import check_layouts

WIDTH = 768


def measure(scale: float) -> Iterator[str]:
    if not torch.cuda.is_available():
        yield "not measured: there is no GPU"
        return
    _layer_norm(8)  # warm up
    check, call = _layer_norm(rows := round(16_384 * scale))
    yield f"layer_norm of {rows:,} rows: {check:.2f} s, which is {check / call:,.0f} plain calls"
    for device in ("cpu", "cuda"):
        target = f"--target=device:{device}"
        record, cost = run(target, f"--time={30 * scale}", "--jobs=1")
        yield f"generated programs on {device}: {record['steps'] / cost.wall:,.0f} steps a second"
        with tempfile.TemporaryDirectory() as out:
            shard = f"--shard=1/{max(round(1 / scale), 1)}"
            cost = stridecheck("check", "torch", target, shard, f"--out={out}")
        yield f"check torch on {device}: {cost.wall:.0f} s"


def _layer_norm(rows: int) -> tuple[float, float]:
    def norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.layer_norm(x, (WIDTH,), weight, bias)

    shapes = (rows, WIDTH), (WIDTH,), (WIDTH,)
    x, weight, bias = args = [torch.randn(s, device="cuda", requires_grad=True) for s in shapes]
    check = _seconds(partial(check_layouts, norm, tuple(args)))
    return check, _seconds(lambda: torch.autograd.grad(norm(x, weight, bias), args, x.detach()), 20)


def _seconds(work: Callable[[], object], times: int = 1) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(times):
        work()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / times
