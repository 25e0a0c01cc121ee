"""Try candidates, and keep whichever is simpler and diverges in the same way."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from stridecheck.conformance.harness.findings import Divergence, E, Failure, Finding, Identity
from stridecheck.conformance.harness.symptoms import alike
from stridecheck.reports.record import Cause

if TYPE_CHECKING:
    from stridecheck.conformance.harness.interface import Checker

C = TypeVar("C")  # a case: an example that is ready to be checked
Check = Callable[[Sequence[C]], list[Divergence | None]]
Reduced = tuple[Failure[E], Cause]  # its own cause, or one already met that it comes down to
MOST_CHECKS = 2000


class Goal(NamedTuple):
    """What a reduction may use, and where it may stop."""

    met: Sequence[Cause] = ()  # at an example that one of these covers
    strict: bool = False  # a baseline may excuse the result, so moves must keep the fault's manner
    known: frozenset[Identity] = frozenset()  # at an example that is one of these
    likely: frozenset[Hashable] = frozenset()  # at one with the form of an entry not yet replayed
    until: float = inf  # at this time, by the monotonic clock
    wide: bool = False  # it may use what the run leaves out


@dataclass
class Reduction(Generic[E, C]):
    checker: "Checker[E, C]"
    check: Check[C]
    goal: Goal
    held_to: frozenset[str]
    width: int = 1  # candidates checked at once
    budget: int = MOST_CHECKS
    tried: set[str] = field(default_factory=set)

    def run(self, failure: Failure[E]) -> Finding[E] | Cause:
        """The reduced finding, or the cause already met that it comes down to."""
        checker = self.checker
        (example, divergence), cause = checker.simplify(failure, self)
        if cause in self.goal.met:
            return cause
        finding = checker.finding(checker.prepare(example), divergence, self.held_to)
        return replace(finding, minimal=self._may_go_on)

    def greedily(self, failure: Failure[E], simpler: Callable[[E], Iterable[E]]) -> Reduced[E]:
        """For a checker whose examples need only be offered, each simpler than the one before."""
        checker, (example, divergence) = self.checker, failure
        case = checker.prepare(example)
        while not (met := self.met(cause := self.cause(case, divergence))):
            untried = (each for each in simpler(example) if repr(each) not in self.tried)
            if not (better := next(self.alike(map(checker.prepare, untried), divergence), None)):
                break
            case, divergence = better
            example = checker.example(case)
        return Failure(example, divergence), met or cause

    def cause(self, case: C, divergence: Divergence) -> Cause:
        return self.checker.cause(case, divergence, coarse=divergence.kind not in self.held_to)

    def met(self, cause: Cause) -> Cause | None:
        return next((met for met in self.goal.met if met.covers(cause)), None)

    def alike(self, cases: Iterator[C], like: Divergence) -> Iterator[tuple[C, Divergence]]:
        """Each that diverges as `like` does. One that is not taken counts as tried."""
        while self._may_go_on and (group := list(islice(cases, self.width))):
            self.budget -= 1
            for case, divergence in zip(group, self.check(group)):
                if divergence and alike(divergence, like):
                    yield case, divergence
                self.tried.add(repr(self.checker.example(case)))

    @property
    def _may_go_on(self) -> bool:
        return self.budget > 0 and monotonic() < self.goal.until
