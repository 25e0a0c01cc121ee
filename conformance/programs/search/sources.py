"""Where programs come from. A source is sent to a worker, which makes the programs itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import islice
from typing import Any

from stridecheck.conformance.harness.interface import Checker
from stridecheck.conformance.programs.modes.compiled_calls import foreseen
from stridecheck.conformance.programs.modes.programs import ProgramChecker
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.enumeration import SCOPES
from stridecheck.strategies.reach import (
    HIGH_RANK,
    HUGE,
    LONG_ROWS,
    NEAR,
    THOUSANDS,
    THREE_CALLS,
    WIDE,
    Reach,
)
from stridecheck.strategies.vocabulary import Vocabulary

_MIXED = 3  # one program in this many has ops with no rule
_NEAR_FIRST = 32  # so that a trial of a few programs is quick
_EVERY = 4  # one program in this many is far
# Their number is prime to the other periods, so that every pairing comes up.
_FAR = (
    *(HIGH_RANK, WIDE, LONG_ROWS, THREE_CALLS, HUGE, LONG_ROWS, WIDE, HIGH_RANK),
    *(THOUSANDS, LONG_ROWS, WIDE, HUGE, HIGH_RANK, LONG_ROWS, THREE_CALLS, WIDE),
    *(HUGE, HIGH_RANK, LONG_ROWS, WIDE, HIGH_RANK, LONG_ROWS, HUGE),
)
AT_FIRST = 2000  # programs; after these, far ones come this many times less often:
_THINNED = 10


def reach_at(index: int) -> Reach:
    """Of the program at this place in a search."""
    turn, place = divmod(index + 1, _EVERY if index < AT_FIRST else _EVERY * _THINNED)
    return NEAR if place or index < _NEAR_FIRST else _FAR[turn % len(_FAR)]


@dataclass(frozen=True)
class Seeded:
    """A program depends on these and its index, and on nothing else."""

    seed: int
    vocabulary: Vocabulary
    far: bool | None = None  # for all programs or for none, in place of the usual share

    def cases(self, indexes: range, checker: Checker[Program, Any]) -> Iterator[Traced]:
        assert isinstance(checker, ProgramChecker)
        vocabulary = self.vocabulary
        for at in indexes:
            mixed = bool(vocabulary.unmodelled) and (
                at % _MIXED == _MIXED - 1 or not vocabulary.ops
            )
            yield checker.generate(seeded(f"{self.seed}/{at}"), vocabulary, mixed, self._reach(at))

    def _reach(self, index: int) -> Reach:
        if self.far is None:
            return reach_at(index)
        return _FAR[index % len(_FAR)] if self.far else NEAR


@dataclass(frozen=True)
class Enumerated:
    """One part of a scope. It ends by itself, so ask for every index."""

    scope: str
    part: int
    ops: tuple[str, ...]

    def cases(self, indexes: range, checker: Checker[Program, Any]) -> Iterator[Traced]:
        programs = SCOPES[self.scope].programs(self.part, self.ops)
        return map(checker.prepare, islice(programs, indexes.start, indexes.stop))


class StandInSieve(Enum):
    """Which programs the target is given, by what its stand-in makes of them."""

    PASSING = (None, "error-type", "cosmetic", "not_checked")
    FAILING = ("value", "shape", "aliasing", "stride", "raises", "unsupported")
    WRONG_VALUE = ("value",)

    @property
    def keeps_most(self) -> bool:
        return self is StandInSieve.PASSING

    def keeps(self, subject: Driver, case: Traced) -> bool:
        hint = subject.stand_in and foreseen(subject.stand_in, case)
        return getattr(hint, "kind", hint) in self.value
