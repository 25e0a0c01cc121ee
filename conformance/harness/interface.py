"""All that the harness needs of a checker, which comes in three parts.

A Spec says what to check, and is sent to a worker. There it loads a Subject, which runs examples.
A Checker reasons about examples without running them, so the runner's process has one too.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple

from stridecheck.conformance.harness.findings import (
    Described,
    Divergence,
    E,
    Failure,
    Finding,
    Identity,
)
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.reduction import C, Check, Reduced, Reduction
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.symptoms import alike, symptom_of
from stridecheck.conformance.harness.tally import Counted, Tally
from stridecheck.reports import record
from stridecheck.reports.record import KINDS, Cause, Status, TargetRun

if TYPE_CHECKING:
    from stridecheck.conformance.harness.search import Search

PLAIN = Settings(seed=0)


class Hang(NamedTuple):
    """A hang costs a whole timeout, so examples like one that hangs are passed over."""

    cause: Cause
    size: int = 0  # reduction has shown that a smaller one does not hang


class Checker(ABC, Generic[E, C]):
    block: ClassVar[int]  # how many examples a timed search hands out at once

    @property
    def narrowed(self) -> bool:
        """Whether the run keeps reduction from some plainer examples, unless a Goal is wide."""
        return False

    @abstractmethod
    def prepare(self, example: E) -> C:
        """The example as it will be run, with what can be expected of it beforehand."""

    @abstractmethod
    def example(self, case: C) -> E: ...

    @abstractmethod
    def steps(self, example: E) -> Sequence[Counted]:
        """What a tally counts."""

    @abstractmethod
    def describe(self, case: C) -> Described: ...

    @abstractmethod
    def cause(self, case: C, divergence: Divergence, coarse: bool) -> Cause:
        """A `coarse` cause has no conditions. It is for findings that do not fail a run."""

    @abstractmethod
    def form(self, case: C) -> Hashable:
        """The part of an identity that can be told without running the case."""

    @abstractmethod
    def simplify(self, failure: Failure[E], reduction: Reduction[E, C]) -> Reduced[E]: ...

    @abstractmethod
    def write_up(self, finding: Finding[E], script: str) -> record.Finding: ...

    def identity(self, case: C, divergence: Divergence) -> Identity:
        return Identity(self.form(case), divergence.kind, symptom_of(divergence))

    def identical(self, one: Divergence, other: Divergence) -> bool:
        """For one example on two subjects. An error's text may name its subject."""
        loosely = one.aspect in ("error", "process")
        same = one.names == other.names if loosely else repr(one[:5]) == repr(other[:5])
        return same and alike(one, other)

    def suspects(self, failure: Failure[E]) -> set[str]:
        """The ops that may be at fault in a failure that has not been reduced."""
        return {step.op for step in self.steps(failure.example)}

    def hang(self, finding: Finding[E]) -> Hang:
        return Hang(finding.cause)

    def threatens(self, hang: Hang, case: C) -> bool:
        """Whether the case has all that the hang needs."""
        return hang.cause.covers(self.cause(case, Divergence("hang", "process", None, None), False))

    def finding(self, case: C, divergence: Divergence, held_to: Container[str]) -> Finding[E]:
        held = divergence.kind in held_to
        cause, described = self.cause(case, divergence, coarse=not held), self.describe(case)
        status: Status = "new" if held else "tolerated"
        return Finding(cause, self.example(case), divergence, described, status=status)


class Unusable(RuntimeError):
    """The subject can no longer do what it did at first, as after a failed assertion on a GPU."""

    def __str__(self) -> str:
        return "could no longer make a tensor: " + str(self.args[0]).strip().partition("\n")[0]


class Subject(ABC, Generic[E, C]):
    checker: Checker[E, C]
    heartbeat: Heartbeat
    timeout: float
    held_to: frozenset[str]  # the kinds of divergence that fail a run
    batch = 1  # how many cases it runs as one
    built_on: tuple[str, ...] = ()
    stand_ins: Sequence["Subject[E, C]"] = ()  # quicker ones that share many of its bugs

    @property
    def is_spent(self) -> bool:
        """Whether an example has broken a device, so that the next needs a new process."""
        return False

    @abstractmethod
    def empty_run(self) -> TargetRun: ...

    @abstractmethod
    def run(self, cases: Sequence[C], tally: Tally) -> list[Divergence | None]:
        """The worst divergence of each case. What was and was not compared goes to `tally`."""

    @abstractmethod
    def require_usable(self) -> None:
        """An error that sticks to the process would make a finding of every later example."""

    @abstractmethod
    def write_up(self, finding: Finding[E]) -> record.Finding:
        """With its script. Nothing is run."""

    def check(self, cases: Sequence[C], tally: Tally) -> list[Divergence | None]:
        if self.is_spent:
            raise Unusable("its device is lost")
        try:
            found = self.run(cases, tally)
            if any(found) and not self.is_spent:
                self.require_usable()
            return found
        finally:
            self.heartbeat.rest()

    def check_for(self, failure: Failure[E]) -> Check[C]:
        """How to check the candidates of this failure's reduction."""
        return lambda cases: self.check(cases, Tally())


class Profile(NamedTuple, Generic[E]):
    """What the runner knows of a subject, whose library it never imports."""

    run: TargetRun  # with nothing counted
    checker: Checker[E, Any]
    timeout: float
    held_to: frozenset[str]
    batch: int
    built_on: tuple[str, ...]
    gpus: tuple[str, ...] = ()  # if it uses any: the order in which each worker is to see them


class Likeness(IntEnum):
    """How an example that fails on the subject fares on a layer below it."""

    PASSES = auto()
    FAILS = auto()
    SAME_KIND = auto()
    SAME_PLACE = auto()
    IDENTICAL = auto()


class Layer(NamedTuple, Generic[E]):
    """Something that a subject stands on, and whose bug a failure may be."""

    name: str
    spec: "Spec[E]"
    status: Status | None = None  # of a finding that it shares; with None, that is only marked
    least: Likeness = Likeness.IDENTICAL  # from which it shares one
    concerns: Callable[[Finding[E]], bool] = lambda _: True
    attempts: int = 1  # a stray read may be right by chance


@dataclass(frozen=True)
class Spec(ABC, Generic[E]):
    name: str  # in reports and baselines
    settings: Settings = PLAIN

    @abstractmethod
    def load(self, heartbeat: Heartbeat) -> Subject[E, Any]:
        """In a worker."""

    @abstractmethod
    def explore(self, search: "Search[E]") -> None:
        """Give the search the examples that the settings ask for."""

    @abstractmethod
    def owns(self, lines: Sequence[str]) -> bool:
        """Two checkers may have entries under one name in a baseline."""

    @abstractmethod
    def parse(self, lines: Sequence[str], origin: str) -> E: ...

    def layers(self, profile: Profile[E]) -> list[Layer[E]]:
        return []

    def modules(self) -> list[str]:
        """Those to import once, for all workers."""
        return []

    def for_a_worker(self) -> "Spec[E]":
        """With whatever a new process needs from this one."""
        return self

    def replay_options(self) -> tuple[str, ...]:
        """Those without which a case may not fail again."""
        settings = self.settings
        given = [("--import", module) for module in settings.imports]
        given += [("--timeout", f"{settings.timeout:g}")] if settings.timeout else []
        given += [("--fail-on", settings.fail_on)] if settings.fail_on in KINDS else []
        return tuple(word for pair in given for word in pair)
