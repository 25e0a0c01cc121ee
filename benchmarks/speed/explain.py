"""The wall time of `stridecheck explain` at the size of a real model, start-up included."""

import subprocess
from collections.abc import Iterator
from math import ceil
from statistics import median
from time import perf_counter

from benchmarks.speed.command import STRIDECHECK

SOURCE = "torch.randn(32, 12, 2048, 64).transpose(1, 2).view(32, 2048, -1)"


def measure(scale: float) -> Iterator[str]:
    times = []
    for _ in range(ceil(9 * scale)):
        start = perf_counter()
        subprocess.run([*STRIDECHECK, "explain", SOURCE], stdout=subprocess.DEVNULL, check=True)
        times.append(perf_counter() - start)
    yield f"median {median(times):.2f} s, worst {max(times):.2f} s, of {len(times)}"
