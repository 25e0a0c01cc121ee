"""What the runner and the reducer need of a way to check programs, or trials of calls."""

from abc import ABC, abstractmethod
from collections.abc import Container, Hashable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from stridecheck.conformance.harness.findings import Divergence, Example, Failure
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.causes.identity import Identity
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.reports.record import Cause


class Case(Protocol):
    """An example that is ready to be checked."""

    @property
    def program(self) -> Example: ...


C = TypeVar("C", bound=Case)


class Hang(NamedTuple):
    """A hang costs a whole timeout, so examples like one that hangs are passed over."""

    cause: Cause
    elements: int = 0  # of its largest operand; reduction has shown that fewer do not hang


class Mode(ABC, Generic[C]):
    """It holds no state, so the runner and its workers can each have one."""

    observed: ClassVar[str]  # when the target is looked at
    block: ClassVar[int]  # how many examples a timed search hands out at once
    blameless: ClassVar[Container[str]] = ()  # ops that reduction puts into causes not their own

    @abstractmethod
    def trace(self, program: Example) -> C:
        """The example as it will be run, with what can be expected of it beforehand."""

    def check(self, driver: Driver, cases: Sequence[C], tally: Tally) -> list[Divergence | None]:
        """The worst divergence of each case. What was and was not compared goes to `tally`."""
        try:
            found = self._check(driver, cases, tally)
            if any(found):
                driver.require_usable()
            return found
        finally:
            driver.heartbeat.rest()

    @abstractmethod
    def _check(
        self, driver: Driver, cases: Sequence[C], tally: Tally
    ) -> list[Divergence | None]: ...

    @abstractmethod
    def cause(self, case: C, divergence: Divergence, coarse: bool) -> Cause:
        """A `coarse` cause has no conditions. It is for findings that do not fail a run."""

    def finding(self, case: C, divergence: Divergence, held_to: Container[str]) -> Finding:
        held = divergence.kind in held_to
        cause = self.cause(case, divergence, coarse=not held)
        return Finding(cause, case.program, divergence, status="new" if held else "tolerated")

    @abstractmethod
    def suspects(self, failure: Failure) -> set[str]:
        """The ops that may be at fault in a failure that has not been reduced."""

    @abstractmethod
    def identity(self, case: C, divergence: Divergence) -> Identity: ...

    @abstractmethod
    def form(self, case: C) -> Hashable:
        """The part of an identity that can be told without running the case."""

    @abstractmethod
    def hang(self, finding: Finding) -> Hang: ...

    @abstractmethod
    def threatens(self, hang: Hang, case: C) -> bool:
        """Whether the case has all that the hang needs."""


AnyMode = Mode[Any]
