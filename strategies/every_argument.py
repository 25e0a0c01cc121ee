"""Every argument of each layout op, within a bound, for one layout."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import permutations, product
from math import prod
from typing import Any

from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.reference_impl.ops.copies import COPIED_VIEWS
from stridecheck.reference_impl.program import Const

BOUND = (
    "Dimensions, indices and lengths run from one before the first that is allowed to one past "
    "the last. Steps, repeats and made-up sizes and strides are at most 2. A list of dimensions, "
    "cuts or lengths has at most 2 items, but permute takes every list of allowed dimensions."
)

# Positional arguments. A dict at the end holds the keywords.
Arguments = Iterable[tuple[Any, ...]]

_FORMATS = [{"memory_format": Const(name)} for name in MemoryFormat.__members__]


def tuples(values: Iterable[Any], longest: int) -> Iterator[tuple[Any, ...]]:
    values = tuple(values)
    for length in range(longest + 1):
        yield from product(values, repeat=length)


@cache
def shapes_holding(numel: int, rank: int, largest_empty: int) -> list[Shape]:
    """Every shape up to `rank` with `numel` elements. Beside a 0, sizes need a bound."""
    sizes = [size for size in range(1, numel + 1) if numel % size == 0]
    every = tuples(sizes or range(largest_empty + 1), rank)
    return [shape for shape in every if prod(shape) == numel]


def _positions(length: int) -> range:
    return range(-length - 1, length + 1)


def _dims(layout: Layout) -> range:
    return _positions(layout.rank or 1)


def _along(arguments: Callable[[int], Arguments], at: int = 0) -> Callable[[Layout], Arguments]:
    """Every dimension, as argument `at`, with the other arguments that its size calls for."""

    def every(layout: Layout) -> Arguments:
        for dim in _dims(layout):
            size = layout.sizes[dim] if -layout.rank <= dim < layout.rank else 0
            for rest in arguments(size):
                yield (*rest[:at], dim, *rest[at:])

    return every


def _single(values: Iterable[Any]) -> Arguments:
    return [(value,) for value in values]


def _inferred_shapes(size: int) -> Arguments:
    return _single(tuples(range(-1, size + 2), 2))


def _cuts(size: int) -> Arguments:
    return _single([*range(size + 2), *tuples(range(-1, size + 2), 2)])


def _slices(size: int) -> list[slice]:
    bounds = [None, *_positions(size), size + 1]
    return [slice(start, stop, step) for start in bounds for stop in bounds for step in (1, 2)]


def _indices(layout: Layout) -> Arguments:
    """Every integer and slice on each dimension, and every mix of the kinds of item."""
    for dim, size in enumerate(layout.sizes):
        for item in (*_positions(size), *_slices(size), slice(None, None, 0)):
            yield ((*[slice(None)] * dim, item),)
    yield from _single(tuples((-1, slice(1, None), None, ...), min(layout.rank + 1, 3)))


def _expansions(layout: Layout) -> Arguments:
    # A 0-d tensor keeps a -1 beside a 0, which is unspecified and would end the program.
    sizes = range(-1 if layout.rank else 0, max((2, *layout.sizes)) + 1)
    yield from _single(s for s in tuples(sizes, layout.rank + 1) if len(s) >= layout.rank - 1)
    if layout.numel == 1:  # the fewest elements that are too many to count
        yield ((2**62, 2, *layout.sizes),)


def _orders(layout: Layout) -> Arguments:
    rank = layout.rank
    wrong = [(*range(rank - 1), rank), (0,) * (rank + 1)]
    return _single([*product(range(-rank, rank), repeat=rank), *wrong])


def _moves(layout: Layout) -> Arguments:
    pairs = list(permutations(range(layout.rank), 2))
    return [*product(_dims(layout), repeat=2), *product([*pairs, (0, 0), ()], repeat=2)]


def _diagonals(layout: Layout) -> Arguments:
    reach = max((0, *layout.sizes))
    yield from product([0], _dims(layout), _dims(layout))
    for offset, dims in product(range(-reach, reach + 1), permutations(range(layout.rank), 2)):
        if offset:
            yield (offset, *dims)


def _layouts(layout: Layout) -> Arguments:
    for sizes in tuples(range(3), 2):
        yield from product([sizes], product(range(3), repeat=len(sizes)), (None, 0))


def _axis_cuts(layout: Layout) -> Arguments:
    return _cuts(max((0, *layout.sizes)))


def _dim_pairs(layout: Layout) -> Arguments:
    return product(_dims(layout), repeat=2)


_BY_FAMILY: dict[str, Callable[[Layout], Arguments]] = {
    "t T mT H mH adjoint ravel detach positive conj real imag resolve_conj resolve_neg"
    " view_as_real view_as_complex": lambda layout: [()],
    "clone contiguous is_contiguous to zeros_like ones_like empty_like": lambda layout: [
        (),
        *_single(_FORMATS),
    ],
    "transpose swapaxes swapdims flatten": _dim_pairs,
    "permute": _orders,
    "movedim moveaxis": _moves,
    "squeeze": lambda layout: [(), *_single([*_dims(layout), *tuples(_dims(layout), 2)])],
    "unsqueeze": lambda layout: _single(_positions(layout.rank + 1)),
    "unflatten": _along(_inferred_shapes),
    "expand broadcast_to": _expansions,
    "repeat": lambda layout: _single(tuples(range(3), layout.rank + 1)),
    "getitem": _indices,
    "select": _along(lambda size: _single(_positions(size))),
    "narrow": _along(lambda size: product([*_positions(size), size + 1], range(-1, size + 2))),
    "diagonal": _diagonals,
    "linalg.diagonal": lambda layout: _single(
        dict(zip(("offset", "dim1", "dim2"), arguments)) for arguments in _diagonals(layout)
    ),
    "unfold": _along(lambda size: product(range(-1, size + 2), range(3))),
    "unbind": _along(lambda size: [()]),
    "split chunk": _along(lambda size: _single(range(-1, size + 2)), at=1),
    "split_with_sizes": _along(_inferred_shapes, at=1),
    "tensor_split": _along(_cuts, at=1),
    "hsplit vsplit dsplit": _axis_cuts,
    "as_strided": _layouts,
    "resize_": lambda layout: _single(tuples(range(3), 3)),
}

EVERY_ARGUMENT = {op: every for ops, every in _BY_FAMILY.items() for op in ops.split()}
for _op in (*COPIED_VIEWS, "narrow"):
    EVERY_ARGUMENT[f"{_op}_copy"] = EVERY_ARGUMENT[_op]
for _op in (
    "transpose",
    "swapaxes",
    "swapdims",
    "t",
    "squeeze",
    "unsqueeze",
    "as_strided",
    "detach",
):
    EVERY_ARGUMENT[f"{_op}_"] = EVERY_ARGUMENT[_op]
EVERY_ARGUMENT["alias_copy"] = EVERY_ARGUMENT["detach"]
EVERY_ARGUMENT["slice_copy"] = _along(
    lambda size: [(part.start, part.stop, part.step) for part in _slices(size)] + [(0, 1, 0)]
)
