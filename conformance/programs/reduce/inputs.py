"""Moves that simplify a program's inputs. The setup is always rebuilt in its usual short form."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from stridecheck.conformance.programs.causes.traits import MODEST
from stridecheck.conformance.programs.oracles.choice import evaluate
from stridecheck.reference_impl.dtypes import DType, Kind
from stridecheck.reference_impl.errors import BadInput, Unspecified
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.reference_impl.registry import REQUIRES_GRAD
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments import GRADIENT
from stridecheck.strategies.inputs import (
    LONGEST_LITERAL,
    PERIOD,
    leaf_step,
    length_made,
    literal_steps,
    storage_steps,
    view_steps,
)
from stridecheck.strategies.vocabulary import Vocabulary

# The smallest layout of each class, so that one bug ends in one place from wherever it started.
_LANDMARKS = (
    Layout((1,), (1,)),
    Layout((2,), (1,)),
    Layout((1,), (1,), 1),
    Layout((2,), (2,)),
    Layout((2,), (0,)),
    Layout((0,), (1,)),
    Layout((), ()),
    Layout((2, 2), (2, 1)),
    Layout((2, 2), (1, 2)),
    Layout((2, 2), (1, 1)),
)


class Input(NamedTuple):
    storage: object  # inputs with the same one share it
    layout: Layout
    dtype: DType
    spare: int  # elements behind the last one that any input uses
    cells: tuple[Any, ...] | None  # the storage's values, if any distinct ones will not do
    leaf: bool = False  # it requires a gradient


Inputs = dict[str, Input]


def describe(scope: Scope, names: list[str], literal: bool, any_values: bool = False) -> Inputs:
    """With `literal`, whole numbers and truth values stay as they are: they may be indices, or
    in an order that matters."""
    inputs = {}
    for name in names:
        x: Tensor = scope[name]
        cells = tuple(cell or 0 for cell in x.storage.cells(x.dtype))
        reach = max(scope[n].layout.extent for n in names if scope[n].storage is x.storage)
        whole = x.dtype.is_integral or (x.dtype.is_floating_point and _are_whole(cells))
        kept = _once(cells) if literal and (whole or any_values) else None
        spare = max(len(cells) - reach, 0)
        inputs[name] = Input((x.storage, x.dtype), x.layout, x.dtype, spare, kept)
    return inputs


def _once(cells: tuple[Any, ...]) -> tuple[Any, ...]:
    """Without the repeats of a long storage."""
    if len(cells) <= LONGEST_LITERAL:
        return cells
    return cells[:PERIOD] if cells[PERIOD:] == cells[:-PERIOD] else cells


def _are_whole(cells: tuple[float, ...]) -> bool:
    return all(abs(cell) < 2**53 and cell == int(cell) for cell in cells)


def leaves_of(program: Program) -> set[str]:
    """The setup's variables that require a gradient."""
    steps = (step for step in program.setup if step.op == REQUIRES_GRAD)
    return {name for step in steps for name in (*step.operands, *step.results)}


def inputs_of(program: Program, any_values: bool = False) -> Inputs:
    """With `any_values`, a literal keeps even those that are not whole."""
    scope = run_steps(program.setup, {}, evaluate)
    names = list(dict.fromkeys(name for call in program.calls for name in call))
    written = (step for step in program.setup if step.op in ("tensor", "repeat"))
    literals = {scope[step.results[0]].storage for step in written}
    plain, exact = describe(scope, names, False), describe(scope, names, True, any_values)
    inputs = {name: (exact if scope[name].storage in literals else plain)[name] for name in names}
    leaves = leaves_of(program)
    return {name: x._replace(leaf=name in leaves) for name, x in inputs.items()}


def with_inputs(program: Program, inputs: Inputs, vocabulary: Vocabulary) -> Iterator[Program]:
    """The program with a setup that builds these inputs, if the vocabulary can."""
    fresh = map("new_{}".format, count()).__next__
    setup: list[Step] = []
    bases: dict[object, tuple[str, int]] = {}
    built = {}
    first = 1
    for name, (storage, layout, dtype, spare, cells, leaf) in inputs.items():
        if storage not in bases:
            size = spare + max(x.layout.extent for x in inputs.values() if x.storage == storage)
            if cells:
                values = [_written(cell, dtype) for cell in cells]
                setup += literal_steps(fresh, dtype, values, size, vocabulary.offered)
            else:
                setup += storage_steps(fresh, dtype, size, first, vocabulary.offered)
                first += size
            bases[storage] = setup[-1].results[0], length_made(setup[-1], size)
        steps = view_steps(*bases[storage], layout, vocabulary.offered, fresh)
        if steps is None or dtype not in vocabulary.dtypes:
            return
        setup += steps
        built[name] = steps[-1].results[0] if steps else bases[storage][0]
        if leaf:
            setup.append(leaf_step(built[name], fresh()))
            built[name] = setup[-1].results[0]
    calls = tuple(tuple(built[name] for name in call) for call in program.calls)
    yield replace(program, setup=tuple(setup), calls=calls)


def _written(cell: Any, dtype: DType) -> Any:
    if dtype.kind is Kind.BOOL:
        return bool(cell)
    return int(cell) if type(cell) is not complex and _are_whole((cell,)) else cell


def simpler_inputs(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    inputs = inputs_of(program)
    for changes in _changes(inputs, vocabulary):
        yield from with_changed_inputs(program, inputs | changes, vocabulary)


def with_changed_inputs(
    program: Program, inputs: Inputs, vocabulary: Vocabulary
) -> Iterator[Program]:
    for candidate in with_inputs(program, inputs, vocabulary):
        yield from _with_fitting_gradient(candidate, vocabulary)


def _with_fitting_gradient(program: Program, vocabulary: Vocabulary) -> Iterator[Program]:
    """An incoming gradient must follow its result's shape and dtype."""
    last = program.body[-1] if program.body else None
    given_one = last and last.op == GRADIENT and len(last.operands) == 3
    if not last or not given_one or last.operands[2] not in program.params:
        yield program
        return
    outer = run_steps(program.setup, {}, evaluate)
    given = dict(zip(program.params, program.calls[0]))
    with suppress(BadInput, Unspecified, KeyError):  # the new inputs may not suit the steps
        scope = {param: outer[name] for param, name in given.items()}
        run_steps(program.inside[: len(program.body) - 1], scope, evaluate)
        result, name = scope[last.operands[0]], given[last.operands[2]]
        if (outer[name].shape, outer[name].dtype) == (result.shape, result.dtype):
            yield program
            return
        inputs, plain = inputs_of(program), Layout.contiguous(result.shape)
        for layout in (plain, plain._replace(strides=tuple(2 * s for s in plain.strides))):
            incoming = Input(name, layout, result.dtype, 0, None)
            yield from with_inputs(program, inputs | {name: incoming}, vocabulary)


def _changes(inputs: Inputs, vocabulary: Vocabulary) -> Iterator[Inputs]:
    yield {
        name: x._replace(storage=name, layout=Layout.contiguous(x.layout.sizes), spare=0)
        for name, x in inputs.items()
    }
    for old in dict.fromkeys(x.dtype for x in inputs.values()):
        for dtype in vocabulary.dtypes[: vocabulary.dtypes.index(old)][:6]:
            alike = {name: x for name, x in inputs.items() if x.dtype is old}
            yield {name: x._replace(dtype=dtype) for name, x in alike.items()}
            if len(alike) > 1:
                yield from ({n: x._replace(dtype=dtype, storage=n)} for n, x in alike.items())
    for name, x in inputs.items():
        twins = {n: y for n, y in inputs.items() if y.layout.sizes == x.layout.sizes and n != name}
        for layout in _LANDMARKS:
            change = {name: x._replace(layout=layout, spare=0)}
            if twins:
                plain = Layout.contiguous(layout.sizes)
                yield change | {n: y._replace(layout=plain, spare=0) for n, y in twins.items()}
            yield change
        for dim, size in _smaller_sizes(x.layout):
            for pack in (True, False):
                change = {name: _resized(x, dim, size, pack)}
                if twins:
                    yield change | {n: _resized(y, dim, size, pack) for n, y in twins.items()}
                yield change
        yield from ({name: x._replace(layout=layout)} for layout in _plainer(x.layout))
        yield {name: x._replace(storage=name)}
        yield {name: x._replace(leaf=False)}
        yield {name: x._replace(cells=None)}
        yield {name: x._replace(cells=x.cells and (0,))}
    for spare in (0, 1):
        yield {name: x._replace(spare=min(x.spare, spare)) for name, x in inputs.items()}
        yield from ({name: x._replace(spare=spare)} for name, x in inputs.items())


def _smaller_sizes(layout: Layout) -> Iterator[tuple[int, int | None]]:
    """A size of None drops the dimension. A size of 0 is a special case, so it tries to grow."""
    yield from ((dim, None) for dim in range(layout.rank))
    for dim, size in enumerate(layout.sizes):
        options = {1, 2, size // 2, size - 1} if size <= MODEST else {1, 2}
        yield from ((dim, new) for new in sorted(options) if 0 < new < (size or 3))


def _resized(x: Input, dim: int, size: int | None, pack: bool) -> Input:
    dims = list(zip(x.layout.sizes, x.layout.strides))
    dims[dim : dim + 1] = [] if size is None else [(size, dims[dim][1])]
    layout = Layout(tuple(d[0] for d in dims), tuple(d[1] for d in dims), x.layout.offset)
    return x._replace(layout=_packed(layout) if pack else layout)


def _packed(layout: Layout) -> Layout:
    """The same order of dimensions, with no gaps."""
    strides = [0] * layout.rank
    reach = 1
    for dim in sorted(range(layout.rank), key=lambda dim: (layout.strides[dim], -dim)):
        strides[dim] = reach
        reach *= layout.sizes[dim] or 1
    return layout._replace(strides=tuple(strides))


def _plainer(layout: Layout) -> Iterator[Layout]:
    sizes, strides, offset = layout
    yield Layout.contiguous(sizes)
    yield Layout.contiguous(sizes, offset)
    yield _packed(layout)
    yield from (layout._replace(offset=new) for new in (0, 1, offset - 1) if 0 <= new < offset)
    for dim, stride in enumerate(strides):
        just_apart = _packed(layout).strides[dim] + 1
        for new in sorted({1, 2, stride // 2, stride - 1 if stride <= MODEST else just_apart}):
            if 0 < new < stride:
                yield layout._replace(strides=(*strides[:dim], new, *strides[dim + 1 :]))
