"""What `check_layouts` costs: on a small function, and against a call's own time and arguments."""

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from time import perf_counter
from timeit import repeat

Cost = tuple[float, float]  # seconds, and the peak memory added as a multiple of the arguments


def norm(x, weight, bias):
    return x * (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt() * weight + bias


def costs(rows: int, columns: int) -> tuple[int, Cost, Cost]:
    """The arguments' bytes, and the cost of one call and of a check. It needs a new process."""
    import torch

    args = [torch.randn(s, requires_grad=True) for s in ((rows, columns), columns, columns)]
    size, start = sum(x.nbytes for x in args), peak()

    def call():
        y = norm(*args)
        torch.autograd.grad(y, args, y)

    alone = min(repeat(call, number=1, repeat=5)), (peak() - start) / size
    started = perf_counter()
    from stridecheck import check_layouts

    check_layouts(norm, args)
    return size, alone, (perf_counter() - started, (peak() - start) / size)


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def measure(scale: float) -> Iterator[str]:
    large = round(500 * scale)
    for shape in ((4, 8), (large, 1024), (10 * large, 1024)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            size, call, check = process.submit(costs, *shape).result()
        line = f"{shape}: {check[0]:.2f} s, with our import"
        if size > 2**16:
            line += (
                f", or {check[0] / call[0]:,.0f} calls; {check[1]:.0f} times its "
                f"{size / 2**20:.0f} MiB of arguments, against {call[1]:.0f} for one call"
            )
        yield line
