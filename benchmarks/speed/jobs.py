"""The same run on eager with two jobs and with one, by the wall clock."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import ceil

from benchmarks.speed.command import search


def measure(scale: float) -> Iterator[str]:
    start_up = search(1)[1].wall
    examples = ceil(32_000 * scale)
    (steps, one), (same_steps, two) = search(examples, jobs=1), search(examples, jobs=2)
    assert steps == same_steps, "the number of jobs changed what was compared"
    yield f"{steps:,} steps: {one.wall:.1f} s with one job, {two.wall:.1f} s with two"
    yield (
        f"ratio {one.wall / two.wall:.2f}, or {(one.wall - start_up) / (two.wall - start_up):.2f} "
        f"without the {start_up:.1f} s of start-up"
    )
    # Two virtual cores may share one real one, and then nothing can give twice as much.
    with ThreadPoolExecutor(2) as pool:
        apart = max(cost.wall for _, cost in pool.map(search, [examples // 2] * 2))
    yield f"two unrelated runs of half the size, side by side: ratio {one.wall / apart:.2f}"
