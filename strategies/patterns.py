"""Generate shapes and layouts."""

from collections.abc import Callable, Sequence

from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.strategies.choices import Choices

MAX_RANK = 5  # of the usual shapes
ANY_RANK = range(9)
_RANKS = (1, 2, 2, 2, 3, 3, 1, 2, 3, 1, 4, 4, 0, 5, 2, 0)
_SIZES = (1, 2, 3, 2, 3, 4, 2, 2, 3, 4, 5, 6)
_MOST_ELEMENTS = 48


def draw_shape(choose: Choices, ranks: Sequence[int] = range(MAX_RANK + 1)) -> Shape:
    rank = choose.pick(_RANKS)
    if rank not in ranks:
        rank = choose.pick(ranks)
    if rank in (1, 2) and choose.one_in(8):
        return tuple([choose.pick((1, 0)) for _ in range(rank)])
    if 0 < rank < 4 and choose.one_in(6):
        return long_shape(choose, rank)
    sizes, room = [], _MOST_ELEMENTS
    for later in range(rank - 1, -1, -1):  # each later dimension keeps room for a size of 2
        sizes.append(min(choose.pick(_SIZES), room >> later))
        room //= sizes[-1]
    if rank and choose.one_in(7):
        sizes[choose.below(rank)] = choose.pick((1, 0))
    return tuple(choose.shuffled(sizes))


def long_shape(choose: Choices, rank: int) -> Shape:
    """Kernels take another path once a dimension is longer than a vector register."""
    others = (choose.pick((1, 2, 2)), 1)[: rank - 1]
    return tuple(choose.shuffled([*others, choose.between(17, 70)]))


def _nested(sizes: Shape, order: Sequence[int], gap: Callable[[int], int]) -> Shape:
    """Strides that nest the dimensions in `order`, outermost first, each widened by `gap`."""
    strides = [0] * len(sizes)
    reach = 1
    for dim in order[::-1]:
        strides[dim] = gap(reach)
        reach = strides[dim] * (sizes[dim] or 1)
    return tuple(strides)


def resized(layout: Layout, sizes: Shape) -> Layout:
    """Other sizes, with the same order of dimensions, gaps and broadcasts."""
    strides, old_reach, reach = list(layout.strides), 1, 1
    for stride, old_size, dim in sorted(zip(layout.strides, layout.sizes, range(layout.rank))):
        if stride >= old_reach:
            times, extra = divmod(stride, old_reach)
            strides[dim] = times * reach + extra
        if stride and max(old_size, sizes[dim]) > 1:
            old_reach, reach = stride * (old_size or 1), strides[dim] * (sizes[dim] or 1)
    return Layout(sizes, tuple(strides), layout.offset)


def _contiguous(choose: Choices, sizes: Shape) -> Layout:
    return Layout.contiguous(sizes)


def _permuted(choose: Choices, sizes: Shape) -> Layout:
    rank = len(sizes)
    if rank >= 4 and not choose.one_in(3):
        order = [0, *range(2, rank), 1]  # channels-last
    elif (order := choose.shuffled(range(rank))) == sorted(order):
        order.reverse()
    return Layout(sizes, _nested(sizes, order, int))


def _gapped(choose: Choices, sizes: Shape) -> Layout:
    order = choose.shuffled(range(len(sizes))) if choose.one_in(4) else range(len(sizes))
    widen = [choose.one_in(3) for _ in sizes]
    if sizes:
        widen[choose.below(len(sizes))] = True

    def gap(reach: int) -> int:
        return choose.pick((2 * reach, reach + 1, reach + 2)) if widen.pop() else reach

    return Layout(sizes, _nested(sizes, order, gap))


def _offset(choose: Choices, sizes: Shape) -> Layout:
    return Layout.contiguous(sizes, choose.between(1, 4))


def _broadcast(choose: Choices, sizes: Shape) -> Layout:
    always = choose.pick([dim for dim, size in enumerate(sizes) if size > 1] or [0])
    repeated = [dim == always or choose.one_in(4) for dim in range(len(sizes))]
    source = tuple(1 if repeat else size for size, repeat in zip(sizes, repeated))
    strides = choose.pick((_contiguous, _permuted, _gapped))(choose, source).strides
    return Layout(sizes, tuple(0 if r else stride for stride, r in zip(strides, repeated)))


def _overlapping(choose: Choices, sizes: Shape) -> Layout:
    return Layout(sizes, tuple(choose.between(1, 2) for _ in sizes))


def _arbitrary(choose: Choices, sizes: Shape) -> Layout:
    return Layout(sizes, tuple(choose.below(13 if size < 7 else 3) for size in sizes))


PATTERNS = {
    "contiguous": _contiguous,
    "permuted": _permuted,
    "gapped": _gapped,
    "offset": _offset,
    "broadcast": _broadcast,
    "overlapping": _overlapping,
    "arbitrary": _arbitrary,
}
ANY_PATTERN = (*PATTERNS, "contiguous", "offset", *["permuted"] * 4, "gapped", *["broadcast"] * 2)


def draw_layout(choose: Choices, sizes: Shape, patterns: Sequence[str] = ANY_PATTERN) -> Layout:
    pattern = choose.pick(patterns)
    layout = PATTERNS[pattern](choose, sizes)
    if pattern in ("contiguous", "offset"):
        return layout
    if 1 in sizes and choose.one_in(3):  # such a stride addresses nothing, yet results inherit it
        strides = replaced(layout.strides, sizes.index(1), choose.between(1, 9))
        layout = layout._replace(strides=strides)
    return layout._replace(offset=choose.between(1, 4)) if choose.one_in(2) else layout
