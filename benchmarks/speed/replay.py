"""Replaying a chain of steps that is ten times as large, in elements or in length."""

import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from math import ceil
from pathlib import Path
from time import process_time

from benchmarks.speed.command import stridecheck
from stridecheck.conformance.harness.workers.jobs import examine
from stridecheck.conformance.harness.workers.main_loop import collect_garbage_seldom
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load
from stridecheck.reference_impl.limits import MAX_ELEMENTS, MAX_STEPS
from stridecheck.reference_impl.program.load import load_case

VIEWS = ("view(-1, 100)", "t()", "unsqueeze(0)", "permute(0, 2, 1)", "squeeze(0)", "flatten()")
WRITES = ("view(-1, 100)", "add_(1)", "t()", "t()", "flatten()", "sub_(1)")
SHORT, SMALL = 1 + len(VIEWS), 200


def measure(scale: float) -> Iterator[str]:
    driver = TargetSubject(load("eager", ()))
    collect_garbage_seldom()  # as in the worker that replays a case
    fraction = min(scale, 1)
    elements, steps = 100 * ceil(1000 * fraction), ceil(MAX_STEPS / 10 * fraction)
    with tempfile.TemporaryDirectory() as folder:
        for chain, sizes in (
            (VIEWS, [(elements, SHORT), (10 * elements, SHORT)]),
            (VIEWS, [(SMALL, steps), (SMALL, 10 * steps)]),
            (WRITES, [(SMALL, steps), (SMALL, 10 * steps)]),
        ):
            cases = [_write_chain(folder, *size, chain) for size in sizes]
            rounds = [[_seconds(driver, case) for case in cases] for _ in range(3)]
            seconds = [min(times) for times in zip(*rounds)]
            for size, taken in zip(sizes, seconds):
                writes = ", with writes" * (chain is WRITES)
                yield f"{_named(*size)}{writes}: {taken:.2f} CPU seconds"
            yield f"  ratio {seconds[1] / seconds[0]:.1f}"
        for size in ((100 * ceil(MAX_ELEMENTS / 100 * fraction), SHORT), (SMALL, 10 * steps)):
            cost = stridecheck("replay", str(_write_chain(folder, *size)))
            yield (
                f"the whole command, {_named(*size)}: {cost.wall:.1f} s, "
                f"{cost.cpu:.1f} CPU seconds, {sum(cost.peaks):,.0f} MiB"
            )


def _named(elements: int, steps: int) -> str:
    return f"{elements:,} elements and {steps:,} steps"


def _write_chain(folder: str, elements: int, steps: int, chain: tuple[str, ...] = VIEWS) -> Path:
    views = [f"x = x.{view}\n" for view in islice(cycle(chain), steps - 1)]
    case = Path(folder, f"chain_{elements}_{steps}.py")
    case.write_text(f"x = torch.arange({elements})\n" + "".join(views))
    return case


def _seconds(driver: TargetSubject, case: Path) -> float:
    """Reading the case, running it on both sides and comparing, in this process."""
    start = process_time()
    program = load_case(case).programs[0]
    tally, finding = examine(driver, program)
    seconds = process_time() - start
    assert finding is None
    assert sum(op.compared for op in tally.by_op().values()) == len(program.setup + program.body)
    return seconds
