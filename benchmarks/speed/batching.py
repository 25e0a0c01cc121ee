"""Programs screened a second on inductor, with many in a graph and with one."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from time import perf_counter

from benchmarks.speed.command import SEED
from stridecheck.conformance.harness.examples import Block
from stridecheck.conformance.harness.workers.jobs import screen
from stridecheck.conformance.programs.search.sources import Seeded
from stridecheck.conformance.programs.subject import TargetSubject
from stridecheck.conformance.targets.loading import load


def measure(scale: float) -> Iterator[str]:
    loaded = load("inductor", ())
    batched = TargetSubject(loaded)
    alone = TargetSubject(loaded._replace(target=replace(loaded.target, batch=1)))
    programs = range(ceil(2 * loaded.target.batch * scale))
    _screen(batched, range(programs.stop, programs.stop + 8))  # the first compilation is slow
    # The cache starts empty. Whatever the batches leave in it can only help the other side.
    seconds = []
    for driver in (batched, alone):
        start = perf_counter()
        steps = _screen(driver, programs)
        seconds.append(perf_counter() - start)
        yield (
            f"up to {driver.target.batch} in a graph: {len(programs) / seconds[-1]:.2f} programs "
            f"a second ({len(programs)} programs, {steps} steps compared)"
        )
    yield f"ratio {seconds[1] / seconds[0]:.1f}"


def _screen(driver: TargetSubject, indexes: range) -> int:
    steps = 0
    while indexes:
        screened = screen(driver, Block(Seeded(SEED, driver.vocabulary), indexes))
        steps += sum(tally.compared for tally in screened.tally.by_op().values())
        indexes = indexes[screened.taken :]
    return steps
