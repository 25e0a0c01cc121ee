"""The setup steps that build one input: a storage of distinct values, and a view of it."""

from collections.abc import Callable, Container, Sequence
from functools import cache, lru_cache
from itertools import cycle, islice
from typing import Any

from stridecheck.reference_impl.dtypes import DType, bool_, int64
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.observation import Observation, observe
from stridecheck.reference_impl.program import Const, Ref, Step
from stridecheck.reference_impl.program.trace import REFERENCE
from stridecheck.reference_impl.registry import OPS, REQUIRES_GRAD, Form
from stridecheck.reference_impl.strided import Tensor

# Past these, a dtype no longer holds every whole number.
_EXACT_UP_TO = {"int8": 127, "uint8": 255, "bfloat16": 256, "float16": 2048, "int16": 32767}
_COUNTING = ("int64", "int32", "float64")  # they hold the sum of a long count exactly
LONGEST_LITERAL = 512  # a longer storage repeats a short one
PERIOD = 127  # of that; it is prime, so that few wrong strides read the right values


def storage_step(name: str, dtype: DType, count: int, first: int, ops: Container[str]) -> Step:
    """A 1-d tensor of `count` values from `first`, all distinct as far as the dtype allows."""
    most = _EXACT_UP_TO.get(dtype.name, 2**23)
    if first + count > most:
        first = 1
    if dtype is bool_:  # the Thue-Morse sequence, which no stride makes periodic
        values: list[Any] = [at.bit_count() % 2 == 1 for at in range(first, first + count)]
    elif dtype.is_complex:
        values = [complex(at, at + 1) for at in range(first, first + 2 * count, 2)]
    elif count >= most or "arange" not in ops:
        values = [1 + (first + at - 1) % most for at in range(count)]
    else:
        return Step("arange", Form.FUNCTION, (first, first + count), _keywords(dtype), name)
    return literal_step(name, dtype, values)


def storage_steps(
    fresh: Callable[[], str], dtype: DType, count: int, first: int, ops: Container[str]
) -> list[Step]:
    """As `storage_step`, for any length. It may make more than `count` values."""
    counts = dtype.name in _COUNTING and "arange" in ops
    if counts or count <= LONGEST_LITERAL or "repeat" not in ops:
        return [storage_step(fresh(), dtype, count, first, ops)]
    return _repeated(fresh, storage_step(fresh(), dtype, PERIOD, 1 + first % 3, ops), count)


def literal_steps(
    fresh: Callable[[], str], dtype: DType, values: Sequence[Any], count: int, ops: Container[str]
) -> list[Step]:
    """A 1-d tensor of at least `count` elements, which go through `values` again and again."""
    if count > LONGEST_LITERAL and len(values) in (1, PERIOD) and "repeat" in ops:
        period = list(islice(cycle(values), PERIOD))
        return _repeated(fresh, literal_step(fresh(), dtype, period), count)
    return [literal_step(fresh(), dtype, list(islice(cycle(values), count)))]


def length_made(last: Step, count: int) -> int:
    """By steps that were asked for `count` elements."""
    return PERIOD * int(last.args[1]) if last.op == "repeat" else count


def written_out(count: int) -> range:
    """The positions that need a value of their own, in a storage of `count` elements."""
    return range(count if count <= LONGEST_LITERAL else PERIOD)


def _repeated(fresh: Callable[[], str], period: Step, count: int) -> list[Step]:
    times = -(-count // PERIOD)
    return [period, Step("repeat", Form.METHOD, (Ref(period.results[0]), times), (), fresh())]


@lru_cache(maxsize=4096)
def known_storage(
    dtype: DType, count: int, first: int, ops: frozenset[str]
) -> tuple[Step, Tensor, Observation]:
    """A storage step with its result on the reference. The same few are wanted again and again."""
    step = storage_step("s", dtype, count, first, ops)
    made = REFERENCE.call(step, {})
    return step, made, observe(made)


def literal_step(name: str, dtype: DType, values: Any) -> Step:
    return Step("tensor", Form.FUNCTION, (values,), _keywords(dtype, not values), name)


def leaf_step(operand: str, name: str) -> Step:
    return Step(REQUIRES_GRAD, Form.METHOD, (Ref(operand),), (), name)


@cache
def _keywords(dtype: DType, always: bool = False) -> tuple[tuple[str, Any], ...]:
    return () if dtype is int64 and not always else (("dtype", Const(dtype.name)),)


def view_steps(
    base: str, count: int, layout: Layout, ops: Container[str], fresh: Callable[[], str]
) -> list[Step] | None:
    """Steps from a storage of `count` elements to `layout`, or None if `ops` cannot get there."""
    steps: list[Step] = []

    def then(op: str, *args: Any) -> None:
        nonlocal base
        source, base = Ref(base), fresh()
        steps.append(Step(op, OPS[op].forms[0], (source, *args), (), base))

    sizes, strides, offset = layout
    whole = layout.numel == count and layout == Layout.contiguous(sizes)
    if whole and len(sizes) == 1:
        return []
    if whole and sizes and "view" in ops:
        then("view", *sizes)
    # A tracer rebuilds a view from the ops that made it, so `as_strided` must not be the only one.
    elif not sizes and offset < count and "select" in ops:
        then("select", 0, offset)
    elif len(sizes) == 1 and strides[0] and "getitem" in ops and offset <= count:
        then("getitem", _slice(layout))
    elif "as_strided" in ops:
        then("as_strided", *(layout if offset else (sizes, strides)))
    elif layout.is_dense() and layout.numel:
        order = sorted(range(len(sizes)), key=lambda dim: -strides[dim])
        if layout.numel != count:
            then("getitem", slice(offset, offset + layout.numel))
        then("reshape" if "reshape" in ops else "view", tuple(sizes[dim] for dim in order))
        if order != sorted(order):
            then("permute", _inverse(order))
        if any(step.op not in ops for step in steps):
            return None
    else:
        return None
    return steps


def _slice(layout: Layout) -> slice:
    _, (stride,), offset = layout
    return slice(offset or None, layout.extent or offset, stride if stride > 1 else None)


def _inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(order.index(dim) for dim in range(len(order)))
