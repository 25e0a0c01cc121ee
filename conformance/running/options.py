"""What a user asked of a run."""

import os
import secrets
from dataclasses import dataclass, field

from conformance.baseline import Baseline
from strategies.vocabulary import Vocabulary, choose_vocabulary

DEFAULT_EXAMPLES = 2000


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fresh_seed() -> int:
    return secrets.randbelow(10**9)


@dataclass(frozen=True)
class Options:
    examples: int = DEFAULT_EXAMPLES
    time: float | None = None  # in place of `examples`
    seed: int = field(default_factory=fresh_seed)
    vocabulary: Vocabulary = field(default_factory=choose_vocabulary)
    jobs: int = 1
    shard: tuple[int, int] | None = None
    timeout: float | None = None
    imports: tuple[str, ...] = ()
    baseline: Baseline = field(default_factory=Baseline)
    fail_on: str | None = None  # this kind and worse; by default, what the target promises
