"""Compared steps per CPU second on eager, against a Hypothesis state machine."""

from collections.abc import Iterator
from math import ceil

from hypothesis import settings

from benchmarks.speed.command import SEED, search
from benchmarks.speed.state_machine import steps_and_seconds
from conformance.modes.op_by_op import OpByOp
from conformance.sources.programs import Seeded
from strategies.arguments import UNMODELLED
from strategies.generate import MAX_STEPS
from strategies.selection import choose_vocabulary

ROUNDS = 3  # the two sides take turns, so that a change in the machine's load meets both
LENGTHS = {"Hypothesis's default": settings().stateful_step_count, "stridecheck's": MAX_STEPS}


def measure(scale: float) -> Iterator[str]:
    examples = ceil(8000 * scale)
    steps_and_seconds(10, MAX_STEPS)  # warm up
    baselines: dict[str, list[tuple[int, float]]] = {whose: [] for whose in LENGTHS}
    runs, start_up = [], []
    for _ in range(ROUNDS):
        for whose, length in LENGTHS.items():
            baselines[whose].append(steps_and_seconds(ceil(8000 * scale / length), length))
        few, idle = search(1)
        steps, cost = search(examples)
        runs.append((steps - few, cost.cpu - idle.cpu))
        start_up.append(idle.cpu)
    ours, in_bodies = _rate(runs), _share_in_bodies(min(examples, 2000))
    yield f"stridecheck: {ours:,.0f} steps per CPU second, {ours * in_bodies:,.0f} without setup"
    yield f"left out: start-up and the report, {sum(start_up) / ROUNDS:.1f} CPU seconds a run"
    for whose, length in LENGTHS.items():
        theirs = _rate(baselines[whose])
        yield f"state machine at {whose} length ({length}): {theirs:,.0f} steps per CPU second"
        yield f"  ratio {ours / theirs:.1f}, or {ours * in_bodies / theirs:.1f} without setup"


def _rate(rounds: list[tuple[int, float]]) -> float:
    return sum(steps for steps, _ in rounds) / sum(seconds for _, seconds in rounds)


def _share_in_bodies(programs: int) -> float:
    """Of the steps of the run's first programs, the share that does not build inputs."""
    setup = body = 0
    vocabulary = choose_vocabulary(skip_ops=UNMODELLED)  # as on eager
    for _, trace in Seeded(SEED, vocabulary).cases(range(programs), OpByOp()):
        setup += len(trace.setup)
        body += sum(moment.step is not None for call in trace.calls for moment in call)
    return body / (setup + body)
