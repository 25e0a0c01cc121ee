"""One way in which a target differs from what was expected."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from stridecheck.conformance.harness.heartbeat import SETUP
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.program.trace import Moment, Trace
from stridecheck.reports.record import KINDS

Example: TypeAlias = Any  # what a mode checks: a Program, or a Trial of a call


class Divergence(NamedTuple):
    kind: str
    aspect: str  # one of ASPECTS, or "error", "results", "write", "process"
    expected: Any
    actual: Any
    names: tuple[str, ...] = ()  # the variable; for sharing, the two variables
    call: int = 0
    at: int = 0  # the index of the moment
    seen: Mapping[str, Observation] = {}  # the target's side, for the report's picture
    run: int = 0  # of a compiled program that is run more than once
    evidence: Any = None  # of a call, since nothing but running it again could tell

    @property
    def severity(self) -> int:
        return -KINDS.index(self.kind)

    def moments_in(self, trace: Trace) -> list[Moment]:
        """The moments of the call that diverged, up to the one that did."""
        moments = trace.setup if self.call == SETUP else trace.calls[self.call]
        return moments[: self.at + 1]

    def step_in(self, trace: Trace) -> Step | None:
        """The last step before it showed."""
        steps = (moment.step for moment in reversed(trace.setup + self.moments_in(trace)))
        return next(filter(None, steps), None)


class Failure(NamedTuple):
    program: Example
    divergence: Divergence


def first_difference(expected: Sequence[Any], actual: Sequence[Any]) -> int:
    pairs = enumerate(zip(expected, actual))
    return next((at for at, (e, a) in pairs if e is not None and e != a), 0)


def worst(found: Iterable[Divergence | None]) -> Divergence | None:
    """The first of the worst kind."""
    return max(filter(None, found), key=lambda divergence: divergence.severity, default=None)
