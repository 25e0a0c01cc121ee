"""Where programs come from. A source is sent to a worker, which makes the programs itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

from stridecheck.conformance.harness.findings import Example
from stridecheck.conformance.harness.interface import AnyMode, Case
from stridecheck.conformance.programs.modes.programs import ProgramMode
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


class Source(Protocol):
    def cases(self, indexes: range, mode: AnyMode) -> Iterator[Case]: ...


class Stretch(NamedTuple):
    source: Source
    indexes: range


@dataclass(frozen=True)
class Seeded:
    """A program depends on these and its index, and on nothing else."""

    seed: int
    vocabulary: Vocabulary
    far: bool | None = None  # for all programs or for none, in place of the usual share

    def cases(self, indexes: range, mode: AnyMode) -> Iterator[Traced]:
        assert isinstance(mode, ProgramMode)
        vocabulary = self.vocabulary
        for at in indexes:
            mixed = bool(vocabulary.unmodelled) and (
                at % _MIXED == _MIXED - 1 or not vocabulary.ops
            )
            yield mode.generate(seeded(f"{self.seed}/{at}"), vocabulary, mixed, self._reach(at))

    def _reach(self, index: int) -> Reach:
        if self.far is None:
            return reach_at(index)
        return _FAR[index % len(_FAR)] if self.far else NEAR


@dataclass(frozen=True)
class Listed:
    programs: tuple[Example, ...]

    def cases(self, indexes: range, mode: AnyMode) -> Iterator[Case]:
        return (mode.trace(self.programs[at]) for at in indexes)


@dataclass(frozen=True)
class Enumerated:
    """One part of a scope. It ends by itself, so ask for every index."""

    scope: str
    part: int
    ops: tuple[str, ...]

    def cases(self, indexes: range, mode: AnyMode) -> Iterator[Case]:
        programs = SCOPES[self.scope].programs(self.part, self.ops)
        return map(mode.trace, islice(programs, indexes.start, indexes.stop))
