"""A third checker, of a function that adds numbers up, and workers that are no processes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, takewhile
from math import inf
from random import Random
from time import monotonic
from types import SimpleNamespace

from stridecheck.conformance.harness.examples import Block, blocks_of
from stridecheck.conformance.harness.findings import Described, Divergence
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Checker, Spec, Subject
from stridecheck.conformance.harness.workers.process import Died, OutOfTime
from stridecheck.reports.record import KINDS, Cause, Finding, TargetRun

STEP = SimpleNamespace(op="add")
TRAITS = {
    "negative": lambda numbers: min(numbers, default=0) < 0,
    "large": lambda numbers: max(numbers, default=0) > 7,
    "long": lambda numbers: len(numbers) > 2,
}


class Dies(Exception):
    """The process crashes, or hangs."""


class Sums(Checker):
    block = 10

    def prepare(self, example):
        return example

    example = form = prepare

    def steps(self, example):
        return [STEP]

    def describe(self, case):
        return Described(len(case), " ".join(["add", *map(str, case)]), "reference")

    def cause(self, case, divergence, coarse):
        needs = [name for name, has in TRAITS.items() if has(case) and not coarse]
        return Cause(divergence.kind, "add", divergence.aspect, tuple(sorted(["add", *needs])))

    def simplify(self, failure, reduction):
        def simpler(numbers):
            for at, number in enumerate(numbers):
                nearer = [(0,), (number - number // abs(number),)] if number else []
                yield from (numbers[:at] + new + numbers[at + 1 :] for new in [(), *nearer])

        return reduction.greedily(failure, simpler)

    def write_up(self, finding, script):
        expected, actual = map(str, finding.divergence[2:4])
        return Finding(
            **finding.shared_fields(),
            program={"numbers": finding.example, "ran_before": finding.ran_before},
            source=finding.described.source,
            script=script,
            steps=1,
            subject="the sum",
            expected=expected,
            actual=actual,
        )


class Adder(Subject):
    checker, timeout, held_to = Sums(), 1, frozenset(KINDS)

    def __init__(self, spec, heartbeat):
        self.spec, self.heartbeat, self.seen = spec, heartbeat, []
        self.batch, self.built_on = spec.batch, tuple(layer.name for layer in spec.below)

    def empty_run(self):
        return TargetRun(self.spec.name)

    def run(self, cases, tally):
        return [self._run(numbers, tally) for numbers in cases]

    def _run(self, numbers, tally):
        self.seen.append(numbers)
        error = self.spec.fault(numbers, self.seen)
        tally.compared([("add", False, ())])
        if isinstance(error, str):
            return Divergence(error, "type", "a number", "another thing")
        return Divergence("value", "sum", sum(numbers), sum(numbers) + error) if error else None

    def require_usable(self):
        pass

    def write_up(self, finding):
        return self.checker.write_up(finding, "the script")


@dataclass(frozen=True)
class Numbers:
    seed: int

    def cases(self, indexes, checker):
        for index in indexes:
            random = Random(f"{self.seed} {index}")
            yield tuple(random.randint(-3, 12) for _ in range(random.randint(1, 4)))


@dataclass(frozen=True)
class ToySpec(Spec):
    # Of the numbers, and all that its process has seen: what is added to the sum, or another kind.
    fault: Callable = lambda numbers, seen: 0
    batch: int = 1
    below: tuple = ()

    def load(self, heartbeat):
        return Adder(self, heartbeat)

    def layers(self, profile):
        return list(self.below)

    def explore(self, search):
        settings, source = self.settings, Numbers(self.settings.seed)
        search.begin(search.runner.known.entries)
        endless = (Block(source, range(at, at + 10)) for at in count(0, 10))
        timed = takewhile(lambda _: search.clock.may_search(), endless)
        counted = blocks_of(source, settings.examples or 64, settings.shard)
        search.through(timed if search.clock.timed else counted)

    def owns(self, lines):
        return True

    def parse(self, lines, origin):
        return tuple(map(int, lines[0].split()[1:]))


class Worker:
    """Its process is a subject, which a death discards."""

    def __init__(self, spec, **_):
        self._spec, self.deadline = spec, inf
        self.stop()

    def stop(self):
        self.running, self.history = None, ()

    close = stop

    def call(self, timeout, job, *args):
        if monotonic() > self.deadline:
            raise OutOfTime
        subject = self.running = self.running or self._spec.load(Heartbeat())
        try:
            return job(subject, *args)
        except Dies as death:
            self.stop()
            raise Died(str(death), "died", subject.heartbeat.position) from None


def die(kind="crash"):
    raise Dies(kind)
