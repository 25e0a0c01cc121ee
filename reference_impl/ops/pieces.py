"""Rules that view a part of one dimension, or cut it into parts."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.dtypes import int64
from stridecheck.reference_impl.layout import Layout, Shape, indexing, splits
from stridecheck.reference_impl.memory import known_elements
from stridecheck.reference_impl.ops.parsing import Ints, either, integer, ints
from stridecheck.reference_impl.registry import Family, op
from stridecheck.reference_impl.strided import Tensor

Pieces = tuple[Tensor, ...]


@op(Family.VIEW)
def select(x: Tensor, /, dim: int, index: int) -> Tensor:
    """Index one dimension with an integer."""
    return x.with_layout(indexing.select(x.layout, dim, integer(index)))


@op(Family.VIEW)
def narrow(x: Tensor, /, dim: int, start: int, length: int) -> Tensor:
    """`length` elements of one dimension, from `start`."""
    return x.with_layout(indexing.narrow(x.layout, dim, integer(start), integer(length)))


@op(Family.VIEW)
def unbind(x: Tensor, /, dim: int = 0) -> Pieces:
    """Every `select` along a dimension."""
    return _views(x, splits.unbind(x.layout, dim))


@op(Family.VIEW)
def split(x: Tensor, split_size: Any = None, /, dim: int = 0, **named: Ints) -> Pieces:
    """Pieces of one length, or of a list of lengths."""
    split_size = either(split_size, named, "split_size", "split_size_or_sections")
    if isinstance(split_size, tuple | list):
        return split_with_sizes(x, split_size, dim)
    return _views(x, splits.split(x.layout, integer(split_size), dim))


@op(Family.VIEW)
def split_with_sizes(x: Tensor, /, split_sizes: Sequence[int], dim: int = 0) -> Pieces:
    """Pieces of the given lengths."""
    return _views(x, splits.split_with_sizes(x.layout, ints(split_sizes), dim))


@op(Family.VIEW)
def chunk(x: Tensor, /, chunks: int, dim: int = 0) -> Pieces:
    """At most `chunks` pieces, all but the last of one length."""
    return _views(x, splits.chunk(x.layout, integer(chunks), dim))


@op(Family.VIEW)
def tensor_split(x: Tensor, cuts: Any = None, /, dim: int = 0, **named: Ints | Tensor) -> Pieces:
    """Exactly so many pieces, or the pieces between indices. A tensor may hold either."""
    cuts = either(cuts, named, "sections", "indices", "tensor_indices_or_sections")
    if isinstance(cuts, Tensor):
        if cuts.dtype is not int64 or cuts.ndim > 1:
            raise RuntimeError("a tensor of cuts must be int64, with at most 1 dimension")
        numbers = known_elements(cuts)
        cuts = numbers if cuts.ndim else numbers[0]
    return _views(x, splits.tensor_split(x.layout, _cuts(cuts), dim))


@op(Family.VIEW)
def hsplit(x: Tensor, cuts: Ints | None = None, /, **named: Ints) -> Pieces:
    """Split the columns: dimension 1, or the only one."""
    return _axis_split(x, cuts, named, dim=min(x.ndim - 1, 1), least_rank=1)


@op(Family.VIEW)
def vsplit(x: Tensor, cuts: Ints | None = None, /, **named: Ints) -> Pieces:
    """Split the rows: dimension 0 of at least two."""
    return _axis_split(x, cuts, named, dim=0, least_rank=2)


@op(Family.VIEW)
def dsplit(x: Tensor, cuts: Ints | None = None, /, **named: Ints) -> Pieces:
    """Split the depth: dimension 2."""
    return _axis_split(x, cuts, named, dim=2, least_rank=3)


def _axis_split(x: Tensor, cuts: Any, named: dict[str, Ints], dim: int, least_rank: int) -> Pieces:
    cuts = _cuts(either(cuts, named, "sections", "indices"))
    return _views(x, splits.axis_split(x.layout, cuts, dim, least_rank))


def _cuts(cuts: Ints) -> int | Shape:
    return ints(cuts) if isinstance(cuts, tuple | list) else integer(cuts)


def _views(x: Tensor, layouts: list[Layout]) -> Pieces:
    return tuple(map(x.with_layout, layouts))
