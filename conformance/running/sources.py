"""Where programs come from. A source is sent to a worker, which makes the programs itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from reference_impl.program import Program
from reference_impl.program.trace import record
from strategies.choices import seeded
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
        return (generate(seeded(f"{self.seed}/{at}"), self.vocabulary, whole) for at in indexes)


@dataclass(frozen=True)
class Listed:
    programs: tuple[Program, ...]

    def cases(self, indexes: range, whole: bool) -> Iterator[Generated]:
        return (traced(self.programs[at], whole) for at in indexes)


def traced(program: Program, whole: bool) -> Generated:
    if whole and program == Program(body=program.body):
        # Plain statements mark no boundary, so a compiler is asked for all that they make.
        steps = [m.step for m in record(program, False).calls[0] if m.step and not m.error]
        rest = program.body[len(steps) :] if not any(s.guarded for s in program.body) else ()
        body = (*steps, *rest)
        program = replace(program, body=body, returns=tuple(n for s in steps for n in s.results))
    return Generated(program, record(program, stepwise=not whole))
