"""The setup steps that build one input: a storage of distinct values, and a view of it."""

from collections.abc import Callable, Container, Sequence
from functools import cache, lru_cache
from typing import Any

from reference_impl.dtypes import DType, bool_, int64
from reference_impl.layout import Layout
from reference_impl.observation import Observation, observe
from reference_impl.program import Const, Ref, Step
from reference_impl.program.trace import REFERENCE
from reference_impl.registry import OPS, REQUIRES_GRAD, Form
from reference_impl.strided import Tensor

# Past these, a dtype no longer holds every whole number.
_EXACT_UP_TO = {"int8": 127, "uint8": 255, "bfloat16": 256, "float16": 2048}


def storage_step(name: str, dtype: DType, count: int, first: int, ops: Container[str]) -> Step:
    """A 1-d tensor of `count` values from `first`, all distinct as far as the dtype allows."""
    most = _EXACT_UP_TO.get(dtype.name, 32767)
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
