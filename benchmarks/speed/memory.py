"""The peak memory of a run on eager, and of one ten times as long."""

from collections.abc import Iterator
from math import ceil

from benchmarks.speed.command import search


def measure(scale: float) -> Iterator[str]:
    runs = []
    for examples in (ceil(3000 * scale), 10 * ceil(3000 * scale)):
        peaks = search(examples)[1].peaks
        runs.append(peaks)
        each = " + ".join(f"{peak:.0f}" for peak in peaks)
        yield f"{examples:,} programs: {sum(peaks):.0f} MiB ({each}, by process)"
    short, long = runs
    worst = max(later / earlier for earlier, later in zip(short, long))
    yield f"ratio {sum(long) / sum(short):.2f} in all, and at most {worst:.2f} for one process"
    if len(long) != len(short):
        yield "the runs differ in their number of processes: confirming a finding takes a new one"
