"""Try candidates, and keep whichever is simpler and diverges in the same way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import inf
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from stridecheck.conformance.harness.findings import Divergence, Failure
from stridecheck.conformance.harness.interface import AnyMode, C
from stridecheck.conformance.programs.causes.identity import Identity
from stridecheck.conformance.programs.causes.symptoms import alike
from stridecheck.reports.record import Cause
from stridecheck.strategies.selection import choose_vocabulary
from stridecheck.strategies.vocabulary import Vocabulary

M = TypeVar("M", bound=AnyMode)
Check = Callable[[Sequence[Any]], list[Divergence | None]]  # takes cases


class Goal(NamedTuple):
    """What a reduction may use, and where it may stop."""

    vocabulary: Vocabulary = choose_vocabulary()
    met: Sequence[Cause] = ()  # at a program that one of these covers
    strict: bool = False  # a baseline may excuse the result, so moves must keep the fault's manner
    known: frozenset[Identity] = frozenset()  # at a program that is one of these
    likely: frozenset[Hashable] = frozenset()  # at one with the form of an entry not yet replayed
    until: float = inf  # at this time, by the monotonic clock


@dataclass
class Reducer(ABC, Generic[M]):
    check: Check
    goal: Goal
    mode: M
    coarse: bool
    width: int = 1  # candidates checked at once
    budget: int = 2000  # calls of `check`
    _tried: set[str] = field(default_factory=set)

    @abstractmethod
    def reduce(self, failure: Failure) -> tuple[Failure, Cause]:
        """The reduced failure and its cause, or the cause already met that it comes down to."""

    @property
    def may_go_on(self) -> bool:
        return self.budget > 0 and monotonic() < self.goal.until

    def _met(self, cause: Cause) -> Cause | None:
        return next((met for met in self.goal.met if met.covers(cause)), None)

    def _alike_among(self, cases: Iterator[C], like: Divergence) -> Iterator[tuple[C, Divergence]]:
        """Each that diverges as `like` does. One that is not taken counts as tried."""
        while self.may_go_on and (group := list(islice(cases, self.width))):
            self.budget -= 1
            for case, divergence in zip(group, self.check(group)):
                if divergence and alike(divergence, like):
                    yield case, divergence
                self._tried.add(repr(case.program))
