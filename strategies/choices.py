"""A source of choices. Generators are written against this, and so can be driven in any way."""

from collections.abc import Callable, Sequence
from math import floor
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Choices:
    """Every choice comes down to `below(n)`, a number in range(n), where 0 is the plainest."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self.below = below

    def between(self, low: int, high: int) -> int:
        """An integer from `low` to `high`, both included."""
        return low + self.below(high - low + 1)

    def one_in(self, n: int) -> bool:
        return self.below(n) == n - 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(count)) for count in range(len(left), 0, -1)]


def seeded(seed: str) -> Choices:
    """Pseudo-random choices that depend on the seed alone, on any version of Python."""
    random = Random(seed).random
    return Choices(lambda n: floor(random() * n))
