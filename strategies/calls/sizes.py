"""The sizes at which a call is made, when its arguments are a function of them."""

from collections.abc import Iterator, Mapping
from itertools import count, cycle, islice, product
from math import prod

from stridecheck.strategies.choices import Choices, seeded

Sizes = tuple[tuple[str, str], ...]  # each parameter, and its value as text
Listed = Mapping[str, tuple[str, ...]]  # the values that each may take; none, if it is drawn

PRIMES = (3, 5, 7, 11, 13)
POWERS = tuple(2**power for power in range(1, 13))
USUAL = sorted({*PRIMES, *(power + step for power in POWERS for step in (-1, 0, 1))})
MOST_LISTED = 64
_MOST_PRODUCT = 2**15  # of the drawn sizes
_WANTED, _MOST_DRAWS = 16, 300


def in_words(sizes: Sizes) -> str:
    return ", ".join(f"{name}={value}" for name, value in sizes)


def wanted(listed: Listed) -> int:
    """How many valid sizes make a check."""
    combinations, free = (
        prod(len(v) or 1 for v in listed.values()),
        sum(not v for v in listed.values()),
    )
    least = max(_WANTED, 8 + 2 * free) + 2 * (combinations - 1) if free else combinations
    return min(least, MOST_LISTED)


def draws(listed: Listed, seed: int) -> list[Sizes]:
    """More than are wanted, as some may be invalid. Every listed value comes up early."""
    choose, lists = seeded(f"sizes/{seed}"), [values for values in listed.values() if values]
    longest = max(map(len, lists), default=0)
    each = [tuple(values[at % len(values)] for values in lists) for at in range(longest)]
    combinations = dict.fromkeys(each + choose.shuffled([*islice(product(*lists), 2**14)]))
    found = []
    for numbers, values in zip(_numbers(len(listed) - len(lists), choose), cycle(combinations)):
        drawn, given = iter(numbers), iter(values)
        found.append(tuple((n, next(given) if listed[n] else str(next(drawn))) for n in listed))
    return list(dict.fromkeys(found))


def _numbers(rank: int, choose: Choices) -> Iterator[list[int]]:
    """First what goes wrong most: less than a block, just over one, whole blocks, long, and 1."""

    def some(*pool: int) -> list[int]:
        """All different, if there are enough."""
        return choose.shuffled([*islice(cycle(pool), rank)])

    def fitted(sizes: list[int], pool: list[int]) -> list[int]:
        while prod(sizes) > _MOST_PRODUCT:
            at = sizes.index(max(sizes))
            sizes[at] = max(size for size in (1, *pool) if size < sizes[at])
        return sizes

    odd = [3, *(power + 1 for power in POWERS)]
    yield fitted(some(*PRIMES), USUAL)
    yield fitted(some(33, 17, 65), odd)
    yield fitted(some(32, 16, 64), [*POWERS])
    for special in (USUAL[-1], 1):
        for at in range(rank):
            others = some(2, 3, 1, 1, 1, 1) if special > 1 else some(5, 9, 3, 2)
            others.sort(reverse=special > 1)
            yield fitted([*others[:at], special, *others[at : rank - 1]], odd)
    yield from ([1] * rank, fitted([17] * rank, USUAL))
    for turn in islice(count(), _MOST_DRAWS):
        pool = USUAL if turn % 4 else [*POWERS]  # some kernels take only multiples
        yield fitted([choose.pick(pool[: choose.between(3, len(pool))]) for _ in range(rank)], pool)


def quartered(sizes: Sizes, listed: Listed) -> Sizes:
    """With a quarter of the longest that was drawn, just past a power of two."""
    longest = max((pair for pair in sizes if not listed[pair[0]]), key=lambda pair: int(pair[1]))
    less = 2 ** max(int(longest[1]).bit_length() - 3, 0) + 1
    return tuple((name, str(less) if name == longest[0] else text) for name, text in sizes)


def smaller(sizes: Sizes, listed: Listed) -> Iterator[Sizes]:
    """The least first. Equal sizes also go down together, as a square may have to stay one."""
    for name, value in sizes:
        if values := listed.get(name):
            are_sizes = all(map(str.isdecimal, values))
            order = sorted(values, key=int) if are_sizes else [*values]
            less = order[: order.index(value)]
        elif name in listed:
            steps = (int(value) - 2**power for power in range(int(value).bit_length()))
            less = [str(size) for size in sorted({*USUAL, *steps}) if 0 < size < int(value)]
        else:
            continue
        alike = {n for n, v in sizes if v == value and listed.get(n) == values}
        for names, to in product(dict.fromkeys(map(frozenset, [alike, {name}])), less):
            yield tuple((n, to if n in names else v) for n, v in sizes)
