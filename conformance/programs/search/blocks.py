"""How a seeded search is cut into blocks, for jobs and shards to share."""

from math import ceil
from typing import NamedTuple

from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.workers.jobs import Sieve
from stridecheck.conformance.harness.workers.profile import Profile
from stridecheck.conformance.programs.search.sources import Seeded, Source
from stridecheck.strategies.vocabulary import Vocabulary

_LEAST_BLOCKS = 16  # so that a small run can still be shared out
_LARGEST_BLOCK = 1000
_SIFTED_BLOCK = 250
_FAR_BLOCK = 16  # times smaller than the usual one


class Block(NamedTuple):
    source: Source
    indexes: range
    sieve: Sieve | None = None


def counted_blocks(options: Options, vocabulary: Vocabulary) -> list[Block]:
    """This shard's. They do not depend on the shards, unless some would then have none."""
    (index, total), examples = options.shard or (1, 1), options.examples
    size = min(ceil(examples / _LEAST_BLOCKS), _LARGEST_BLOCK)
    starts = range(0, examples, size)
    if len(starts) >= total:
        parts = [range(start, min(start + size, examples)) for start in starts[index - 1 :: total]]
    else:
        parts = [range(examples * (index - 1) // total, examples * index // total)]
    return [Block(Seeded(options.seed, vocabulary), part) for part in parts if part]


def timed_block(
    options: Options, source: Seeded, profile: Profile, turn: int, sieve: Sieve | None = None
) -> Block:
    index, total = options.shard or (1, 1)
    start = (index - 1 + turn * total) * _LARGEST_BLOCK
    size = min(max(profile.mode.block, profile.batch), _LARGEST_BLOCK)
    if source.far:
        size = ceil(size / _FAR_BLOCK)
    elif sieve not in (None, Sieve.PASSING):
        size = (
            _SIFTED_BLOCK if profile.batch == 1 else ceil(profile.batch / 4)
        )  # a batch is one job
    return Block(source, range(start, start + size), sieve)
