"""Programs screened a second on inductor, with many in a graph and with one."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from time import perf_counter

from benchmarks.speed.command import SEED
from conformance.checking import Subject
from conformance.loading import load
from conformance.running.jobs import screen
from conformance.running.sources import Seeded


def measure(scale: float) -> Iterator[str]:
    loaded = load("inductor", ())
    batched = Subject(loaded)
    alone = Subject(loaded._replace(target=replace(loaded.target, batch=1)))
    programs = range(ceil(2 * loaded.target.batch * scale))
    _screen(batched, range(programs.stop, programs.stop + 8))  # the first compilation is slow
    # The cache starts empty. Whatever the batches leave in it can only help the other side.
    seconds = []
    for subject in (batched, alone):
        start = perf_counter()
        steps = _screen(subject, programs)
        seconds.append(perf_counter() - start)
        yield (
            f"up to {subject.target.batch} in a graph: {len(programs) / seconds[-1]:.2f} programs "
            f"a second ({len(programs)} programs, {steps} steps compared)"
        )
    yield f"ratio {seconds[1] / seconds[0]:.1f}"


def _screen(subject: Subject, indexes: range) -> int:
    steps = 0
    while indexes:
        screened = screen(subject, Seeded(SEED, subject.vocabulary), indexes, frozenset())
        steps += sum(tally.compared for tally in screened.ops.values())
        indexes = indexes[screened.programs :]
    return steps
