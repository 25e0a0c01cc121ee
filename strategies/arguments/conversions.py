"""Arguments for the ops that take a memory format or a dtype, or nothing but a tensor."""

from typing import Any

from stridecheck.reference_impl.dtypes import DTYPES, bool_
from stridecheck.reference_impl.memory_formats import MemoryFormat
from stridecheck.strategies.arguments.common import formattable, memory_format
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft

_NUMERIC = [dtype for dtype in DTYPES.values() if dtype is not bool_]


@arguments("T", "detach")
@arguments("ravel", weight=2)
def any_tensor(d: Draft) -> Call:
    return call(d.tensor())


@arguments("positive")
def positive(d: Draft) -> Call:
    return call(d.tensor(dtypes=[bool_] if d.invalid else _NUMERIC))


@arguments("clone", weight=4)
def clone(d: Draft) -> Call:
    x = formattable(d)
    return call(x, **memory_format(d, x.ndim))


@arguments("contiguous", weight=4)
def contiguous(d: Draft) -> Call:
    x = formattable(d)
    if d.one_in(3 if d.invalid else 30) and d.invalid != x.layout.is_contiguous():
        return call(x, memory_format=MemoryFormat.preserve_format)
    return call(x, **memory_format(d, x.ndim, preserve=False))


@arguments("is_contiguous", weight=4)
def is_contiguous(d: Draft) -> Call:
    x = formattable(d)
    return call(x, **memory_format(d, x.ndim))


@arguments("zeros_like", "ones_like", "empty_like", weight=2)
def like(d: Draft) -> Call:
    x = formattable(d)
    dtype = {"dtype": d.dtype()} if d.one_in(2) else {}
    return call(x, **dtype, **memory_format(d, x.ndim))


@arguments("to", weight=2)
def to(d: Draft) -> Call:
    x = formattable(d)
    named: dict[str, Any] = memory_format(d, x.ndim)
    if d.one_in(6):
        named["copy"] = not d.one_in(3)
    dtype = d.dtype() if d.one_in(2) else x.dtype
    if dtype is x.dtype and d.one_in(2):
        return call(x, **named)
    return call(x, dtype, **named)
