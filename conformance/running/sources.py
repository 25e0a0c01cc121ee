"""Where programs come from. A source is sent to a worker, which makes the programs itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from conformance.checking.cases import for_a_compiler, traced
from reference_impl.program import Program
from strategies.choices import seeded
from strategies.enumeration import SCOPES
from strategies.generate import Generated, generate
from strategies.vocabulary import Vocabulary


class Source(Protocol):
    def cases(self, indexes: range, whole: bool) -> Iterator[Generated]: ...


@dataclass(frozen=True)
class Seeded:
    """A program depends on the seed and its index, and on nothing else."""

    seed: int
    vocabulary: Vocabulary

    def cases(self, indexes: range, whole: bool) -> Iterator[Generated]:
        for at in indexes:
            case = generate(seeded(f"{self.seed}/{at}"), self.vocabulary, whole)
            yield for_a_compiler(case) if whole else case


@dataclass(frozen=True)
class Listed:
    programs: tuple[Program, ...]

    def cases(self, indexes: range, whole: bool) -> Iterator[Generated]:
        return (traced(self.programs[at], whole) for at in indexes)


@dataclass(frozen=True)
class Enumerated:
    """One part of a scope. It ends by itself, so ask for every index."""

    scope: str
    part: int
    ops: tuple[str, ...]

    def cases(self, indexes: range, whole: bool) -> Iterator[Generated]:
        programs = SCOPES[self.scope].programs(self.part, self.ops)
        return (traced(p, whole) for p in islice(programs, indexes.start, indexes.stop))
