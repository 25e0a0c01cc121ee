"""Where examples come from. A source is sent to a worker, which makes the examples itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Generic, NamedTuple, Protocol

from stridecheck.conformance.harness.findings import E
from stridecheck.conformance.harness.interface import Checker
from stridecheck.conformance.harness.reduction import C

_LEAST_BLOCKS = 16  # so that a small run can still be shared out
LARGEST_BLOCK = 1000


class Source(Protocol[E]):
    def cases(self, indexes: range, checker: Checker[E, Any]) -> Iterator[Any]: ...


class Sieve(Protocol):
    """Which of a source's cases the subject is given, by what a stand-in makes of them."""

    @property
    def keeps_most(self) -> bool: ...

    def keeps(self, subject: Any, case: Any) -> bool: ...


class Block(NamedTuple, Generic[E]):
    source: Source[E]
    indexes: range
    sieve: Sieve | None = None

    def at(self, indexes: range) -> "Block[E]":
        return self._replace(indexes=indexes)


@dataclass(frozen=True)
class Listed(Generic[E]):
    examples: tuple[E, ...]

    def cases(self, indexes: range, checker: Checker[E, C]) -> Iterator[C]:
        return (checker.prepare(self.examples[at]) for at in indexes)


def block_of(examples: Sequence[E]) -> Block[E]:
    return Block(Listed(tuple(examples)), range(len(examples)))


def blocks_of(source: Source[E], examples: int, shard: tuple[int, int] | None) -> list[Block[E]]:
    """This shard's. They do not depend on the shards, unless some would then have none."""
    index, total = shard or (1, 1)
    size = min(ceil(examples / _LEAST_BLOCKS), LARGEST_BLOCK)
    starts = range(0, examples, size)
    if len(starts) >= total:
        parts = [range(start, min(start + size, examples)) for start in starts[index - 1 :: total]]
    else:
        parts = [range(examples * (index - 1) // total, examples * index // total)]
    return [Block(source, part) for part in parts if part]
