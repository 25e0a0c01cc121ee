"""How far a program reaches. Kernels change path with size, rank and magnitude, and a compiler with
the number of calls, so a few programs go where the usual small ones do not."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from stridecheck.reference_impl.layout import Shape
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.patterns import ANY_RANK, MAX_RANK, draw_shape

PARALLEL = 32_768  # elements, past which PyTorch's CPU kernels use several threads
_WIDTHS = (
    128,
    256,
    256,
    512,
    512,
    1024,
    192,
    384,
)  # of the usual blocks; each is a whole vector too

# Far programs are few, so most of them keep to the ops that most code uses.
COMMON_OPS = (
    *("view", "reshape", "flatten", "transpose", "permute", "t", "squeeze", "unsqueeze", "expand"),
    *("getitem", "select", "narrow", "split", "unfold", "contiguous", "to", "clone", "cat"),
    *("stack", "flip", "roll", "repeat", "index_select", "gather", "masked_select"),
    *("fill_", "zero_", "copy_", "setitem", "add_", "sub_", "mul_", "clamp_"),
    *("add", "sub", "mul", "neg", "abs", "eq", "lt", "gt", "where", "sum", "argmax"),
    *("softmax", "log_softmax", "nn.functional.layer_norm", "matmul", "mm", "cumsum", "mean"),
    *("amax", "max", "sort", "relu", "nn.functional.gelu", "div", "maximum", "masked_fill"),
)


class Reach(NamedTuple):
    name: str
    shape: Callable[[Choices, Sequence[int]], Shape]  # of a new input, given the ranks that will do
    keeps: Callable[[Shape], bool]  # whether later steps use such a result; each is compared
    room: int = 96  # elements, up to which an op may grow a tensor
    max_rank: int = MAX_RANK
    any_dtype: int = 2  # one dtype in this many is any; the others are the plainest two
    wide: bool = False  # its values need more than 32 bits, or than float32's 24
    calls: int = 1  # of a compiled function, at least


def common_among(ops: tuple[str, ...]) -> tuple[str, ...]:
    """Or all of them, if none is common."""
    return tuple(op for op in COMMON_OPS if op in ops) or ops


def _usual(choose: Choices, ranks: Sequence[int]) -> Shape:
    return draw_shape(choose, [rank for rank in ranks if rank <= MAX_RANK])


def _is_small(sizes: Shape) -> bool:
    return prod(filter(None, sizes)) <= 256 and len(sizes) <= MAX_RANK


def _of_high_rank(choose: Choices, ranks: Sequence[int]) -> Shape:
    if not (high := [rank for rank in ranks if rank > MAX_RANK]):
        return _usual(choose, ranks)
    rank = choose.pick([*high, high[-1]])  # a limit on the rank shows at any higher one
    # A kernel drops dimensions of size 1, so often there is none.
    others = [choose.pick((2, 2, 2, 1)) if choose.one_in(2) else 2 for _ in range(rank - 1)]
    return tuple(choose.shuffled([choose.pick((2, 3)), *others]))


def _row(choose: Choices) -> int:
    return choose.pick(_WIDTHS) + choose.pick((0, 0, 1, -1, choose.between(-27, 63)))


def _with_long_rows(choose: Choices, ranks: Sequence[int]) -> Shape:
    if not (fitting := [rank for rank in (2, 2, 2, 3, 3, 4) if rank in ranks]):
        return _usual(choose, ranks)
    row = _row(choose)
    sizes = [choose.pick((2, 2, 3, 4)), choose.pick((1, 2)), 1][: choose.pick(fitting) - 1]
    return tuple(choose.shuffled([*sizes, row]) if choose.one_in(6) else [*sizes, row])


def _of_about(least: int, most: int, choose: Choices, ranks: Sequence[int]) -> Shape:
    """From nearly square to a few long rows, or to many short ones."""
    if not (fitting := [rank for rank in (2, 2, 2, 1, 3, 3, 4) if rank in ranks]):
        return _usual(choose, ranks)
    sizes, left = [], choose.between(least, most)
    rank = choose.pick(fitting)
    if rank == 2 and choose.one_in(2):
        row = _row(choose)
        return -(-left // row), row
    for later in range(rank, 1, -1):
        even = round(left ** (1 / later))
        sizes.append(choose.pick((even, choose.between(2, even + 1), 2 ** choose.between(1, 4))))
        left = -(-left // sizes[-1])
    return tuple(choose.shuffled([*sizes, left]))


def _large(name: str, least: int, most: int, room: int) -> Reach:
    shape = partial(_of_about, least, most)
    return Reach(name, shape, lambda sizes: least <= prod(sizes) <= room, room, any_dtype=5)


NEAR = Reach("near", _usual, _is_small)
WIDE = NEAR._replace(name="wide values", any_dtype=4, wide=True)
THREE_CALLS = NEAR._replace(name="three calls", calls=3)
HIGH_RANK = Reach(
    "high rank",
    _of_high_rank,
    lambda sizes: len(sizes) in ANY_RANK[MAX_RANK + 1 :] and 0 < prod(sizes) <= 1024,
    room=1024,
    max_rank=ANY_RANK[-1],
)
LONG_ROWS = Reach(
    "long rows",
    _with_long_rows,
    lambda sizes: 100 <= max(sizes, default=0) < prod(sizes) <= 9000,
    room=9000,
)
THOUSANDS = _large("thousands", 4097, 12_000, room=24_000)
HUGE = _large("huge", PARALLEL + 1, 36_000, room=80_000)
