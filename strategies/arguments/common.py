"""What the generators of layout ops share."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.registry import Form
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.table import Call, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import ANY_RANK

WITH_DIMS = ANY_RANK[1:]
CHANNELS_LAST = {4: MemoryFormat.channels_last, 5: MemoryFormat.channels_last_3d}


def with_sizes(d: Draft, x: Tensor, sizes: Sequence[int], keyword: str) -> Call:
    """Sizes one by one (which only a method takes), as a tuple or a list, or by keyword."""
    way = d.below(8)
    if way < 4 and sizes:
        return call(x, *sizes).only(Form.METHOD)
    if way == 7:
        return call(x, **{keyword: tuple(sizes)})
    return call(x, list(sizes) if way == 6 else tuple(sizes))


def bad_dim(d: Draft, rank: int) -> int:
    return d.outside(rank or 1)


def some_dims(d: Draft, rank: int, count: int) -> list[int]:
    """Distinct dimensions, counted from either end."""
    return [d.signed(dim, rank or 1) for dim in d.shuffled(range(rank or 1))[:count]]


def spoil_dims(d: Draft, dims: Sequence[int], rank: int) -> list[int]:
    """The same number of dimensions (at least one), with one out of range or named twice."""
    spoilt = list(dims) or [0]
    twice = len(spoilt) > 1 and d.one_in(2)
    spoilt[-1] = d.signed(spoilt[0] % rank, rank) if twice else bad_dim(d, rank)
    return spoilt


def changed(d: Draft, values: Sequence[int], value: int) -> Shape:
    """`values`, with any one of them replaced."""
    at = d.below(len(values) or 1)
    return (*values[:at], value, *values[at + 1 :])


def memory_format(d: Draft, rank: int, preserve: bool = True) -> dict[str, Any]:
    """The keyword, or nothing. For an invalid step, a format that is for another rank."""
    if d.invalid:
        return {"memory_format": d.pick([f for r, f in CHANNELS_LAST.items() if r != rank])}
    if rank in CHANNELS_LAST and d.one_in(2):
        return {"memory_format": CHANNELS_LAST[rank]}
    formats = (None, MemoryFormat.contiguous_format, None, MemoryFormat.preserve_format)
    chosen = d.pick(formats if preserve else formats[:3])
    return {"memory_format": chosen} if chosen else {}


def formattable(d: Draft) -> Tensor:
    """Any tensor, but often one of a rank that has a channels-last format."""
    return d.tensor(tuple(CHANNELS_LAST)) if d.one_in(3) else d.tensor()
