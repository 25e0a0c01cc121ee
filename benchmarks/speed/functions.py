"""What `check_layouts` costs: on a small function, and against a call's own time and arguments."""

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter
from timeit import repeat


def norm(x, weight, bias):
    return x * (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt() * weight + bias


def costs(rows: int, columns: int) -> tuple[float, float, float, float]:
    """In a new process: the seconds of a check and of a call, and the peak memory that each adds,
    as a multiple of the arguments."""
    import torch

    args = [torch.randn(s, requires_grad=True) for s in ((rows, columns), columns, columns)]
    size, start = sum(x.nbytes for x in args), peak()
    started = perf_counter()
    from stridecheck import check_layouts

    check_layouts(norm, args)
    check, grown = perf_counter() - started, peak() - start

    def call():
        y = norm(*args)
        torch.autograd.grad(y, args, y)

    return check, min(repeat(call, number=1, repeat=5)), grown / size, size


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(scale: float) -> Iterator[str]:
    large = round(500 * scale)
    for shape in ((4, 8), (large, 1024), (10 * large, 1024)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            check, call, memory, size = process.submit(costs, *shape).result()
        line = f"{shape}: {check:.2f} s, with our import"
        if size > 2**16:
            line += f"; {check / call:,.0f} calls' worth; {memory:.0f} times its {size >> 20} MiB"
        yield line
