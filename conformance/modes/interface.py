"""What the runner and the reducer need of a way to run programs."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from typing import ClassVar

from conformance.causes.finding import Finding
from conformance.compare.divergence import Divergence, Failure
from conformance.compare.tally import Tally
from conformance.observe.driver import Driver
from reference_impl.program import Program, Step
from reference_impl.program.trace import Traced
from reports.record import Cause
from strategies.choices import Choices
from strategies.vocabulary import Vocabulary


class Mode(ABC):
    """It holds no state, so the runner and its workers can each have one."""

    observed: ClassVar[str]  # when the target is looked at
    block: ClassVar[int]  # how many programs a timed search hands out at once
    blameless: ClassVar[Container[str]]  # ops that reduction puts into causes not their own

    @abstractmethod
    def generate(self, choose: Choices, vocabulary: Vocabulary) -> Traced: ...

    @abstractmethod
    def trace(self, program: Program) -> Traced:
        """The program as it will be run, with what its oracle expects."""

    def check(
        self, driver: Driver, cases: Sequence[Traced], tally: Tally
    ) -> list[Divergence | None]:
        """The worst divergence of each program. What was and was not compared goes to `tally`."""
        for case in cases:
            if case.trace.unspecified:
                tally.count("unspecified", [case.trace.unspecified[0]])
        try:
            found = self._check(driver, cases, tally)
            if any(found):
                driver.require_usable()
            return found
        finally:
            driver.heartbeat.rest()

    @abstractmethod
    def _check(
        self, driver: Driver, cases: Sequence[Traced], tally: Tally
    ) -> list[Divergence | None]: ...

    @abstractmethod
    def cause(self, case: Traced, divergence: Divergence, coarse: bool) -> Cause:
        """A `coarse` cause has no conditions. It is for findings that do not fail a run."""

    def finding(self, case: Traced, divergence: Divergence, held_to: Container[str]) -> Finding:
        held = divergence.kind in held_to
        cause = self.cause(case, divergence, coarse=not held)
        return Finding(cause, case.program, divergence, status="new" if held else "tolerated")

    # For the reducer.

    @abstractmethod
    def cut(self, failure: Failure) -> Program:
        """The program without the steps that came too late to matter."""

    @abstractmethod
    def blames(self, case: Traced, divergence: Divergence, like: Step | None) -> bool:
        """Whether the fault may lie with a step of the body, and with one `like` this."""

    @abstractmethod
    def traits(self, case: Traced) -> set[str]:
        """What is unusual about the operands. A move may add none."""

    @abstractmethod
    def is_telling(self, cause: Cause) -> bool:
        """Whether an unreduced program that fits this cause can be believed to have it."""
