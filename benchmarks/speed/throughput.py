"""Compared steps per CPU second on eager, against a Hypothesis state machine."""

from collections.abc import Iterator
from math import ceil

from hypothesis import settings

from benchmarks.speed.command import run
from benchmarks.speed.state_machine import steps_and_seconds
from stridecheck.strategies.generate import MAX_STEPS

LENGTHS = {"Hypothesis's default": settings().stateful_step_count, "stridecheck's": MAX_STEPS}


def measure(scale: float) -> Iterator[str]:
    """The state machines run before and after, so that a change in the load meets both sides."""
    steps_and_seconds(10, MAX_STEPS)  # warm up
    before = _state_machines(scale)
    record, cost = run("--target=eager", f"--time={60 * scale}", "--jobs=1")
    after = _state_machines(scale)

    ours = record["steps"] / max(cost.cpu, cost.wall)
    yield (
        f"stridecheck: {record['steps']:,} steps in {cost.cpu:.1f} CPU seconds and "
        f"{cost.wall:.1f} s, so {ours:,.0f} a second"
    )
    rates = []
    for (whose, length), *rounds in zip(LENGTHS.items(), before, after):
        rates.append(sum(steps for steps, _ in rounds) / sum(seconds for _, seconds in rounds))
        yield f"state machine at {whose} length ({length}): {rates[-1]:,.0f} steps per CPU second"
    yield f"ratio {ours / max(rates):.1f} to the faster"


def _state_machines(scale: float) -> list[tuple[int, float]]:
    return [steps_and_seconds(ceil(20_000 * scale / n), n) for n in LENGTHS.values()]
