"""Moves that bring a large tensor down to near the size at which the fault begins."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

from stridecheck.conformance.programs.causes.traits import MODEST
from stridecheck.conformance.programs.reduce.inputs import Inputs, inputs_of, with_changed_inputs
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.program import Program
from stridecheck.strategies.patterns import resized
from stridecheck.strategies.vocabulary import Vocabulary

_CLOSEST = 7  # halvings of a step, after which a size is near enough


def small_at_once(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """Most faults need no size, and every later try is quicker without it."""
    inputs = inputs_of(program, any_values=True)
    if large := _large_shapes(inputs):
        sizes = {size: min(size, 3) for shape in large for size in shape}
        yield from _with_sizes(program, inputs, sizes, vocabulary)


def smaller_sizes(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    inputs = inputs_of(program, any_values=True)
    for shape in _large_shapes(inputs):
        for dim in range(len(shape) - 1) if len(shape) > 1 else ():
            for into in (0, 1):
                merged = {
                    n: x._replace(layout=_merged(x.layout, dim, into), spare=0)
                    for n, x in inputs.items()
                    if x.layout.sizes == shape
                }
                yield from with_changed_inputs(program, inputs | merged, vocabulary)
        for size in sorted(set(shape), reverse=True):
            for new in _below(size, prod(shape) // size):
                yield from _with_sizes(program, inputs, {size: new}, vocabulary)


def _large_shapes(inputs: Inputs) -> list[Shape]:
    shapes = dict.fromkeys(x.layout.sizes for x in inputs.values() if x.layout.numel)
    return [shape for shape in shapes if prod(shape) > MODEST]


def _below(size: int, others: int) -> list[int]:
    """Smallest first. Thresholds lie mostly at a power of two, of a size or of all the elements."""
    powers = [1 << power for power in range(4, (size * others).bit_length())]
    edges = {power // unit + more for power in powers for unit in (1, others) for more in (0, 1)}
    closer = {size - (size >> halvings or 1) for halvings in range(1, _CLOSEST + 1)}
    options = {2, *closer, *(edge for edge in edges if edge > 16)}
    return sorted(new for new in options if 1 < new < size)


def _merged(layout: Layout, dim: int, into: int) -> Layout:
    """With two neighbouring dimensions as one, which has the stride of the first or the second."""
    pair = [1, 1]
    pair[into] = layout.sizes[dim] * layout.sizes[dim + 1]
    sizes, strides, offset = resized(layout, (*layout.sizes[:dim], *pair, *layout.sizes[dim + 2 :]))
    return Layout(replaced(sizes, dim + 1 - into), replaced(strides, dim + 1 - into), offset)


def _with_sizes(
    program: Program, inputs: Inputs, sizes: dict[int, int], vocabulary: Vocabulary
) -> Iterator[Program]:
    """A size changes in every input, and where it is long, in the steps' arguments too."""
    smaller, numbers = {}, dict(sizes)
    for name, x in inputs.items():
        layout = resized(x.layout, tuple(sizes.get(size, size) for size in x.layout.sizes))
        smaller[name] = x._replace(layout=layout, spare=min(x.spare, 1))
        numbers.setdefault(x.layout.numel, layout.numel)
    numbers = {old: new for old, new in numbers.items() if old > 8}
    body = tuple(
        step._replace(args=_swapped(step.args, numbers), kwargs=_swapped(step.kwargs, numbers))
        for step in program.body
    )
    return with_changed_inputs(replace(program, body=body), smaller, vocabulary)


def _swapped(value: Any, numbers: dict[int, int]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_swapped(item, numbers) for item in value)
    return numbers.get(value, value) if type(value) is int else value
