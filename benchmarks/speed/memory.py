"""The peak memory of a run on eager, and of one ten times as long."""

from collections.abc import Iterator
from math import ceil

from benchmarks.speed.command import search


def measure(scale: float) -> Iterator[str]:
    totals = []
    for examples in (ceil(3000 * scale), 10 * ceil(3000 * scale)):
        peaks = search(examples)[1].peaks
        totals.append(sum(peaks))
        each = " + ".join(f"{peak:.0f}" for peak in peaks)
        yield f"{examples:,} programs: {sum(peaks):.0f} MiB ({each}, by process)"
    yield f"ratio {totals[1] / totals[0]:.2f}"
