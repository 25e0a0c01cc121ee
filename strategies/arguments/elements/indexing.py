"""Subscripts, for reading and for writing."""

from typing import Any

from stridecheck.reference_impl.dtypes import Kind, bool_, int32, int64, uint8
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.overlap import is_broadcast
from stridecheck.reference_impl.ops.elements.subscripts import Selection, split
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.elements.operands import of_kinds
from stridecheck.strategies.arguments.elements.writes import receiver_and_source, refused_pair
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Abandon, Draft
from stridecheck.strategies.inputs import LONGEST_LITERAL
from stridecheck.strategies.patterns import draw_layout

_ALL = slice(None)
_INDEX_SHAPES = ((2,), (1,), (3,), (2,), (2, 2), (1, 2), (2, 1), (3, 2), (0,), (2, 1, 2))


def draw_slice(d: Draft, size: int) -> slice:
    """Mostly one that keeps something. Sometimes its bounds cross or lie outside."""
    step = d.pick((None, None, 2, None, 2, 3, 1))
    if d.one_in(8) or not size:
        return slice(d.between(-size - 2, size + 2), d.between(-size - 2, size + 2), step)
    start = d.below(size)
    stop = size - d.below(size - start)
    return slice(
        d.signed(start, size) if start else None,
        d.signed(stop, size) if stop < size else None,
        step,
    )


def _position(d: Draft, size: int) -> int:
    return d.signed(d.below(size), size)


def _basic_item(d: Draft, size: int) -> Any:
    way = d.below(5)
    if way == 0:
        return _ALL
    return _position(d, size) if way == 1 and size else draw_slice(d, size)


def _spelled(d: Draft, items: list[Any]) -> Any:
    """One item for each dimension, with whole dimensions left out or written as `...`."""
    whole = [at for at, item in enumerate(items) if item is _ALL]
    if whole and d.one_in(3):
        start = stop = d.pick(whole)
        while stop < len(items) and items[stop] is _ALL:
            stop += 1
        items[start:stop] = [...]
    elif d.one_in(12):
        items.insert(d.below(len(items) + 1), ...)
    else:
        while len(items) > 1 and items[-1] is _ALL:
            items.pop()
    if d.one_in(6):
        items.insert(d.below(len(items) + 1), None)
    return items[0] if len(items) == 1 and not d.one_in(12) else tuple(items)


def _basic(d: Draft, shape: Shape) -> Any:
    return _spelled(d, [_basic_item(d, size) for size in shape])


def index_tensor(d: Draft, shape: Shape, positions: list[int]) -> Tensor:
    return operands.holding(d, shape, d.dtype((int64, int32)) if d.one_in(4) else int64, positions)


def _some_of(size: int) -> range:
    return range(0, size, 1 + size // LONGEST_LITERAL)


def _distinct(d: Draft, size: int) -> Any:
    """Positions that are all different, so that a write through them has one outcome."""
    positions = [d.signed(at, size) for at in d.shuffled(_some_of(size))[: d.between(1, 4)]]
    if not positions or not d.one_in(2):
        return positions
    count = len(positions)
    shape = d.pick(((count,), (count,), (count, 1), (1, count), *([(2, 2)] if count == 4 else [])))
    return d.literal(positions, Layout.contiguous(shape), operands.allowed(d, int64))


def _advanced(d: Draft, shape: Shape, distinct: bool = False) -> Any:
    """A subscript with a list, an index tensor, a mask or a bool among its items."""
    items = [_basic_item(d, size) if d.one_in(3) else _ALL for size in shape]
    way = d.below(8)
    if not shape or way == 7:
        flag = not d.one_in(3)
        items.insert(
            d.below(len(items) + 1), operands.holding(d, (), bool_, [flag]) if d.one_in(3) else flag
        )
        return _spelled(d, items)
    if way == 6:
        return d.operand(shape, bool_)
    dim = d.below(len(shape))
    if way >= 4:
        covered = shape[dim : d.between(dim + 1, len(shape))]
        if len(covered) == 1 and 0 < covered[0] <= 256 and d.one_in(3):
            items[dim] = [d.one_in(2) for _ in range(shape[dim])]
        else:
            items[dim : dim + len(covered)] = [
                d.operand(covered, d.dtype((bool_, uint8)) if d.one_in(8) else bool_)
            ]
    elif distinct:
        items[dim] = _distinct(d, shape[dim])
    else:
        listed = not d.one_in(2)
        common = d.pick(_INDEX_SHAPES[:3] if listed else _INDEX_SHAPES) if shape[dim] else (0,)
        for at, size in enumerate(shape):
            if at == dim or (size and d.one_in(2)):
                items[at] = _positions(
                    d, size, operands.narrower(d, common) if size else (0,), listed
                )
    return _spelled(d, items)


def _positions(d: Draft, size: int, shape: Shape, listed: bool) -> Any:
    if len(shape) == 1 and listed != d.one_in(8):
        return [_position(d, size) for _ in range(shape[0])]
    return index_tensor(d, shape, [*range(size), *range(-size, 0)] or [0])


def _refused(d: Draft, shape: Shape) -> Any:
    way = d.below(8)
    if way == 0 or not shape:
        if d.one_in(6):
            return slice(None, None, 0)
        extra = d.pick(((0,), ([0],), (_ALL,), (..., _ALL)))
        return (*[0 if extra == (0,) else _ALL] * len(shape), *extra)
    dim = d.below(len(shape))
    size = shape[dim]
    items: list[Any] = [_ALL] * dim
    if way <= 2:
        items.append(d.outside(size))
    elif way == 3:
        items.append(slice(None, None, d.pick((-1, 0))))
    elif way == 4:
        items.append(d.shuffled([0, d.outside(size)]))
    elif way == 5:
        items.append(d.operand((size + 1,), bool_))
    elif way == 6:
        items.append(d.operand((2,), d.dtype(of_kinds(Kind.FLOAT))))
    else:
        items += [[0, 0], [0, 0, 0]]
    return tuple(items) if len(items) > 1 else items[0]


@arguments("getitem", weight=16)
def getitem(d: Draft) -> Call:
    x = d.tensor()
    if d.invalid:
        return call(x, _refused(d, x.shape))
    return call(x, _advanced(d, x.shape) if d.one_in(2) else _basic(d, x.shape))


@arguments("setitem", weight=9)
def setitem(d: Draft) -> Call:
    if d.invalid:
        return _refused_assignment(d)
    way = d.below(8)
    if way == 7:
        x, source = receiver_and_source(d, any_kind=True)
        return call(x, ... if not x.shape or d.one_in(2) else _ALL, source)
    if way < 3:  # one number goes anywhere, even to an element that is named twice
        x = d.tensor()
        advanced = way == 2 or is_broadcast(x.layout)
        index = _advanced(d, x.shape) if advanced else _basic(d, x.shape)
        return call(x, index, operands.number(d, x.dtype))
    x = operands.writable(d)
    index = _basic(d, x.shape) if way < 5 else _advanced(d, x.shape, distinct=not d.one_in(12))
    layout, indices = split(x.layout, index)
    shape = operands.narrower(
        d, Selection.of(layout, indices).rest.sizes if indices else layout.sizes
    )
    if d.one_in(4):
        shape = (1, *shape)
    if d.one_in(12):
        return call(x, index, operands.alias(d, x, shape))
    dtype = x.dtype if indices else operands.companion(d, x)
    source = operands.beside(d, x, shape, dtype)
    return call(x, index, d.input(draw_layout(d, shape), dtype) if source is x else source)


def _refused_assignment(d: Draft) -> Call:
    way = d.below(5)
    if way == 0:
        x, source = refused_pair(d)
        return call(x, ..., source)
    x = d.tensor()
    if way <= 2 or not x.shape:
        return call(x, _refused(d, x.shape), operands.number(d, x.dtype))
    if not x.shape[0]:
        raise Abandon
    if way == 3:
        dtype = d.dtype([dtype for dtype in d.vocabulary.dtypes if dtype is not x.dtype])
        return call(x, [0], d.operand(x.shape[1:], dtype))
    return call(x, [0], d.pick((x, d.operand((2, *x.shape[1:]), x.dtype))))
