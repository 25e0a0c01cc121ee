"""Call a function with its tensors laid out, and compare that with its packed twin."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.interface import Hang, Mode
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.causes.calls import cause_of, form_of, identity_of
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.causes.identity import Identity
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.reports.record import Cause
from stridecheck.strategies.calls.trial import Trial

if TYPE_CHECKING:  # it needs torch, which the runner's process never imports
    from stridecheck.conformance.calls.subject import CallDriver


class Planned(NamedTuple):
    """Nothing is expected beforehand: the twin runs where the function is."""

    program: Trial


class Calls(Mode[Planned]):
    observed = "after the call and its backward pass"
    block = 50

    def trace(self, program: Trial) -> Planned:
        return Planned(program)

    def _check(
        self, driver: Driver, cases: Sequence[Planned], tally: Tally
    ) -> list[Divergence | None]:
        return [cast("CallDriver", driver).check(case.program, tally) for case in cases]

    def cause(self, case: Planned, divergence: Divergence, coarse: bool) -> Cause:
        return cause_of(case.program, divergence)

    def suspects(self, failure: Failure) -> set[str]:
        return {failure.program.op}

    def identity(self, case: Planned, divergence: Divergence) -> Identity:
        return identity_of(case.program, divergence)

    def form(self, case: Planned) -> Hashable:
        return form_of(case.program)

    def hang(self, finding: Finding) -> Hang:
        return Hang(finding.cause)

    def threatens(self, hang: Hang, case: Planned) -> bool:
        return hang.cause.covers(cause_of(case.program, Divergence("hang", "process", None, None)))
