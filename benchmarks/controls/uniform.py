"""Plain uniform random programs: contiguous inputs, any op, and arguments drawn blind."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.strategies.choices import seeded
from stridecheck.strategies.draft import Draft, Undefined
from stridecheck.strategies.generate import MAX_STEPS, concluded
from stridecheck.strategies.vocabulary import Vocabulary


def programs(seed: int, vocabulary: Vocabulary) -> Iterator[Traced | None]:
    """None stands for a program that the reference does not model."""
    for at in count():
        d = Draft(seeded(f"{seed}/{at}"), vocabulary)
        dtype = d.pick(vocabulary.dtypes)
        for _ in range(2):
            d.input(Layout.contiguous(tuple(d.between(1, 4) for _ in range(d.below(5)))), dtype)
        try:
            for _ in range(d.between(1, MAX_STEPS)):
                _add_step(d, d.pick(vocabulary.ops))
        except Undefined as undefined:
            yield concluded(d, undefined)
        except BadInput:
            yield None
        else:
            yield concluded(d)


def _add_step(d: Draft, op: str) -> None:
    """Each parameter that may be left out is left out half the time, with those after it."""
    args, kwargs = [], {}
    for parameter in _parameters(op):
        if parameter.default is not parameter.empty and d.one_in(2):
            break
        value = _DRAW.get(f"{op}.{parameter.name}", _DRAW.get(parameter.name, _integer))(d)
        if parameter.kind is parameter.KEYWORD_ONLY or parameter.name == "memory_format":
            kwargs[parameter.name] = value
        else:
            args.append(value)
    forms = OPS[op].forms
    if op in ("view", "view_copy") and kwargs:  # a dtype takes the place of the sizes
        del args[1:]
    d.add(d.step(op, Form.FUNCTION if "out" in kwargs else forms[0], args, kwargs))


@cache
def _parameters(op: str) -> list[inspect.Parameter]:
    every = list(inspect.signature(OPS[op].rule).parameters.values())
    spelled_twice = ("size", "shape", "dims", "dim", "repeats", "start", "sparse_grad")
    return [
        p
        for p in every
        if p.kind is not p.VAR_KEYWORD
        and not (p.kind is p.KEYWORD_ONLY and p.name in spelled_twice)
    ]


def _integer(d: Draft) -> int:
    return d.between(-3, 4)


def _dim(d: Draft) -> int:
    return d.between(-3, 2)


def _size(d: Draft) -> int:
    return d.below(5)


def _several(item: Callable[[Draft], Any]) -> Callable[[Draft], tuple[Any, ...]]:
    return lambda d: tuple(item(d) for _ in range(d.between(1, 3)))


def _tensor(d: Draft) -> Any:
    return d.pick(d.live)


def _operand(d: Draft) -> Any:
    return d.pick((_tensor, _integer))(d)


def _slice(d: Draft) -> slice:
    return slice(*[d.pick((None, value)) for value in (_integer(d), _integer(d), d.between(1, 3))])


def _item(d: Draft) -> Any:
    return d.pick((_integer(d), _slice(d), None, ..., [*_several(_dim)(d)]))


def _subscript(d: Draft) -> Any:
    return d.pick((_item, _several(_item), _tensor))(d)


_BY_NAMES: dict[str, Callable[[Draft], Any]] = {
    "x src mask condition out the_template set_.source index_select.index gather.index"
    " view_as.other reshape_as.other expand_as.other equal.other": _tensor,
    "other value": _operand,
    "tensors": _several(_tensor),
    "dim dim0 dim1 dim2 axis0 axis1 dimension start_dim end_dim source destination": _dim,
    "dims order which": _several(_dim),
    "size stride counts split_sizes data": _several(_size),
    "sizes": _several(lambda d: d.between(-1, 4)),
    "length chunks cuts split_size storage_offset unfold.size unfold_copy.size roll.dims": _size,
    "getitem.index setitem.index": _subscript,
    "keepdim copy non_blocking": lambda d: d.one_in(2),
    "dtype": lambda d: d.pick(d.vocabulary.dtypes),
    "memory_format": lambda d: d.pick(list(MemoryFormat)),
}
_DRAW = {name: draw for names, draw in _BY_NAMES.items() for name in names.split()}
