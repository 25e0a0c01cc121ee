"""Cutting one dimension into pieces, each a slice of it."""

from collections.abc import Callable
from itertools import accumulate, pairwise

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout.core import Layout, Shape, wrap_dim
from stridecheck.reference_impl.layout.indexing import select, slice_dim

MAX_PIECES = 100_000


def unbind(layout: Layout, dim: int) -> list[Layout]:
    """Select each index in turn."""
    dim = wrap_dim(dim, layout.rank)
    if not layout.sizes:
        raise IndexError("a 0-d tensor has no dimension to unbind")
    return [select(layout, dim, index) for index in _count(layout.sizes[dim])]


def split(layout: Layout, length: int, dim: int) -> list[Layout]:
    """Pieces of one length, of which the last may be shorter. There is always at least one."""
    if length < 0:
        raise RuntimeError(f"a piece cannot have a negative length, {length}")
    size = _size(layout, dim)
    if size and not length:
        raise RuntimeError(f"pieces of length 0 never cover a size of {size}")
    return _even(layout, dim, -(-size // length) if size else 1, lambda piece: piece * length)


def split_with_sizes(layout: Layout, lengths: Shape, dim: int) -> list[Layout]:
    """Pieces of the given lengths, which must add up to the size."""
    size = _size(layout, dim)
    if lengths and min(lengths) < 0:
        raise RuntimeError(f"a piece cannot have a negative length, {min(lengths)}")
    if sum(lengths) != size:
        raise RuntimeError(f"lengths {lengths} do not add up to the size, {size}")
    return _between(layout, dim, [0, *accumulate(lengths)])


def chunk(layout: Layout, chunks: int, dim: int) -> list[Layout]:
    """Split by the length size / chunks, rounded up. That can give fewer than `chunks` pieces,
    but an empty dimension gives exactly that many."""
    if chunks <= 0:
        raise RuntimeError(f"the number of pieces must be positive, not {chunks}")
    size = _size(layout, dim)
    return split(layout, -(-size // chunks), dim) if size else tensor_split(layout, chunks, dim)


def tensor_split(layout: Layout, cuts: int | Shape, dim: int) -> list[Layout]:
    """Slice between the given indices, or into exactly that many pieces, the longer ones first."""
    size = _size(layout, dim)
    if isinstance(cuts, tuple):
        return _between(layout, dim, [0, *cuts, size])
    if cuts <= 0:
        raise RuntimeError(f"the number of pieces must be positive, not {cuts}")
    length, longer = divmod(size, cuts)
    return _even(layout, dim, cuts, lambda piece: piece * length + min(piece, longer))


def axis_split(layout: Layout, cuts: int | Shape, dim: int, least_rank: int) -> list[Layout]:
    """`tensor_split`, where a number of pieces must divide the size."""
    if layout.rank < least_rank:
        raise RuntimeError(f"this split needs {least_rank} or more dimensions, not {layout.rank}")
    if isinstance(cuts, int) and cuts > 0 and layout.sizes[dim] % cuts:
        raise RuntimeError(f"a size of {layout.sizes[dim]} does not divide into {cuts} pieces")
    return tensor_split(layout, cuts, dim)


def _size(layout: Layout, dim: int) -> int:
    if not layout.sizes:
        raise RuntimeError("a 0-d tensor has no dimension to split")
    return layout.sizes[wrap_dim(dim, layout.rank)]


def _even(layout: Layout, dim: int, count: int, start: Callable[[int], int]) -> list[Layout]:
    return _between(layout, dim, [*map(start, _count(count)), layout.sizes[dim]])


def _between(layout: Layout, dim: int, bounds: list[int]) -> list[Layout]:
    return [slice_dim(layout, dim, slice(start, stop)) for start, stop in pairwise(bounds)]


def _count(pieces: int) -> range:
    if pieces > MAX_PIECES:
        raise BadInput(f"a split into {pieces:,} pieces is past the limit of {MAX_PIECES:,}")
    return range(pieces)
