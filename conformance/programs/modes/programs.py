"""What the two ways to run a program have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.heartbeat import SETUP
from stridecheck.conformance.harness.interface import Hang, Mode
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.causes.identity import Form, Identity, form_of, identity_of
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.oracles.choice import Oracles
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.trace import Moment, Traced
from stridecheck.reports.record import Cause
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.generate import generate
from stridecheck.strategies.mixed import generate_mixed
from stridecheck.strategies.reach import HUGE, NEAR, THOUSANDS, Reach
from stridecheck.strategies.vocabulary import Vocabulary


class ProgramMode(Mode[Traced]):
    whole: ClassVar[bool]  # whether the body is compiled as one function

    def generate(
        self, choose: Choices, vocabulary: Vocabulary, mixed: bool = False, reach: Reach = NEAR
    ) -> Traced:
        """A `mixed` program may have the vocabulary's unmodelled ops too."""
        too_slow = vocabulary.slow and reach in (THOUSANDS, HUGE) and not choose.one_in(10)
        if too_slow or (reach.calls > 1 and not self.whole):
            reach = NEAR
        if not mixed and reach is NEAR:
            return self._prepared(generate(choose, vocabulary, self.whole))
        oracles = Oracles(quick=True)  # long sums and wide values often round, so they need eager
        made: Program | Traced
        if mixed:
            made = generate_mixed(choose, vocabulary, self.whole, Oracles, oracles, reach)
        else:
            made = generate(choose, vocabulary, self.whole, reach, oracles)
        if isinstance(made, Program):
            return self.trace(made)
        if made.trace.thorough:  # it was recorded afresh, by the reference alone
            return self.trace(made.program) if made.trace.unspecified else self._prepared(made)
        made.trace.exact = oracles.exact
        return made

    def _prepared(self, case: Traced) -> Traced:
        """As it will be run."""
        return case

    def check(
        self, driver: Driver, cases: Sequence[Traced], tally: Tally
    ) -> list[Divergence | None]:
        for case in cases:
            if case.trace.unspecified:
                tally.count("unspecified", [case.trace.unspecified[0]])
        return super().check(driver, cases, tally)

    def identity(self, case: Traced, divergence: Divergence) -> Identity:
        return identity_of(case, divergence)

    def form(self, case: Traced) -> Form:
        return form_of(case)

    def hang(self, finding: Finding) -> Hang:
        case, divergence = self.trace(finding.program), finding.divergence
        moments = divergence.moments_in(case.trace)
        cause = self.cause(case, divergence, coarse=False)
        return Hang(cause, max((_elements(m) for m in moments if _is_of(m, cause.op)), default=0))

    def threatens(self, hang: Hang, case: Traced) -> bool:
        for call, moments in [(SETUP, case.trace.setup), *enumerate(case.trace.calls)]:
            uses = [
                at
                for at, m in enumerate(moments)
                if _is_of(m, hang.cause.op) and _elements(m) >= hang.elements
            ]
            for at in range(uses[0], len(moments)) if uses else ():
                there = Divergence("hang", "process", None, None, (), call, at)
                if hang.cause.covers(self.cause(case, there, coarse=False)):
                    return True
        return False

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


def _is_of(moment: Moment, op: str) -> bool:
    return moment.step is not None and moment.step.op == op


def _elements(moment: Moment) -> int:
    return max((x.numel() for x in moment.operands), default=0)
