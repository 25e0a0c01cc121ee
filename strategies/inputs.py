"""The setup steps that build one input: a storage of distinct values, and a view of it."""

from collections.abc import Callable, Container, Sequence
from typing import Any

from reference_impl.dtypes import DType, Kind, int64
from reference_impl.layout import Layout
from reference_impl.program import Const, Ref, Step
from reference_impl.registry import OPS, Form

# Past these, a dtype no longer holds every whole number.
_EXACT_UP_TO = {"int8": 127, "uint8": 255, "bfloat16": 256, "float16": 2048}


def storage_step(name: str, dtype: DType, count: int, first: int, ops: Container[str]) -> Step:
    """A 1-d tensor of `count` values from `first`, all distinct as far as the dtype allows."""
    most = _EXACT_UP_TO.get(dtype.name, 32767)
    if first + count > most:
        first = 1
    if dtype.kind is Kind.BOOL:  # the Thue-Morse sequence, which no stride makes periodic
        values: list[Any] = [at.bit_count() % 2 == 1 for at in range(first, first + count)]
    elif dtype.kind is Kind.COMPLEX:
        values = [complex(at, at + 1) for at in range(first, first + 2 * count, 2)]
    elif count >= most or "arange" not in ops:
        values = [1 + (first + at - 1) % most for at in range(count)]
    else:
        return Step("arange", Form.FUNCTION, (first, first + count), _keywords(dtype), name)
    return literal_step(name, dtype, values)


def literal_step(name: str, dtype: DType, values: Any) -> Step:
    return Step("tensor", Form.FUNCTION, (values,), _keywords(dtype, not values), name)


def _keywords(dtype: DType, always: bool = False) -> tuple[tuple[str, Any], ...]:
    return () if dtype is int64 and not always else (("dtype", Const(dtype.name)),)


def view_steps(
    base: str, count: int, layout: Layout, ops: Container[str], fresh: Callable[[], str]
) -> list[Step] | None:
    """Steps from a storage of `count` elements to `layout`, or None if `ops` cannot get there."""
    steps: list[Step] = []

    def then(op: str, *args: Any) -> None:
        source = steps[-1].results[0] if steps else base
        steps.append(Step(op, OPS[op].forms[0], (Ref(source), *args), (), fresh()))

    sizes, strides, offset = layout
    whole = layout == Layout.contiguous(sizes) and layout.numel == count
    if whole and len(sizes) == 1:
        return []
    if whole and sizes and "view" in ops:
        then("view", *sizes)
    elif "as_strided" in ops:
        then("as_strided", sizes, strides, *([offset] if offset else []))
    elif layout.is_dense() and layout.numel:
        order = sorted(range(len(sizes)), key=lambda dim: -strides[dim])
        if layout.numel != count:
            then("getitem", slice(offset, offset + layout.numel))
        then("reshape" if "reshape" in ops else "view", tuple(sizes[dim] for dim in order))
        if order != sorted(order):
            then("permute", _inverse(order))
    else:
        return None
    return steps if all(step.op in ops for step in steps) else None


def _inverse(order: Sequence[int]) -> tuple[int, ...]:
    return tuple(order.index(dim) for dim in range(len(order)))
