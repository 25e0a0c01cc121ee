"""Where programs come from. A source is sent to a worker, which makes the programs itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol

from conformance.compare.divergence import Example
from conformance.modes.interface import AnyMode, Case
from conformance.modes.programs import ProgramMode
from reference_impl.program.trace import Traced
from strategies.choices import seeded
from strategies.enumeration import SCOPES
from strategies.vocabulary import Vocabulary

_MIXED = 3  # one program in this many has ops with no rule


class Source(Protocol):
    def cases(self, indexes: range, mode: AnyMode) -> Iterator[Case]: ...


class Stretch(NamedTuple):
    source: Source
    indexes: range


@dataclass(frozen=True)
class Seeded:
    """A program depends on the seed and its index, and on nothing else."""

    seed: int
    vocabulary: Vocabulary

    def cases(self, indexes: range, mode: AnyMode) -> Iterator[Traced]:
        assert isinstance(mode, ProgramMode)
        vocabulary = self.vocabulary
        for at in indexes:
            mixed = bool(vocabulary.unmodelled) and (
                at % _MIXED == _MIXED - 1 or not vocabulary.ops
            )
            yield mode.generate(seeded(f"{self.seed}/{at}"), vocabulary, mixed)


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
