"""How a seeded search is cut into blocks, for jobs and shards to share."""

from math import ceil
from typing import NamedTuple

from conformance.settings.options import Options
from conformance.sources.programs import Seeded, Source
from conformance.workers.profile import Profile
from strategies.vocabulary import Vocabulary

_LEAST_BLOCKS = 16  # so that a small run can still be shared out
_LARGEST_BLOCK = 1000
_GUIDED_BLOCK = 250


class Block(NamedTuple):
    source: Source
    indexes: range
    guided: bool = False  # only what diverges on the stand-in is run on the target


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


def timed_block(options: Options, vocabulary: Vocabulary, profile: Profile, turn: int) -> Block:
    """Every other one may be guided."""
    index, total = options.shard or (1, 1)
    start = (index - 1 + turn * total) * _LARGEST_BLOCK
    guided = profile.has_guide and turn % 2 == 1
    size = _GUIDED_BLOCK if guided else min(max(profile.mode.block, profile.batch), _LARGEST_BLOCK)
    return Block(Seeded(options.seed, vocabulary), range(start, start + size), guided)
