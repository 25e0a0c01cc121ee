"""Take a result apart, and name each part as Python would reach it."""

from collections.abc import Iterator, Mapping
from enum import Enum
from numbers import Number
from types import ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stridecheck.conformance.rounding.tensors import rounds
from stridecheck.conformance.tensors import as_integers, has_memory, is_strided
from stridecheck.conformance.torch_internals.tensors import is_sole_owner

_DEEPEST = 16
_CONSTANTS = (str, bytes, type(None), Enum, torch.dtype, torch.device)


class Opaque(NamedTuple):
    """A part of which only the type can be compared."""

    type: str


def parts(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    inner: list[tuple[str, Any]] = []
    if isinstance(value, Tensor):
        inner = [(f"[{at}]", x) for at, x in enumerate(value.unbind())] if value.is_nested else []
    elif isinstance(value, Mapping):
        inner = [(f"[{key!r}]", item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        inner = [(f"[{at}]", item) for at, item in enumerate(value)]
    elif not callable(value) and not isinstance(value, (*_CONSTANTS, ModuleType)):
        slots = [slot for slot in getattr(value, "__slots__", ()) if hasattr(value, slot)]
        inner = [(f".{key}", getattr(value, key)) for key in getattr(value, "__dict__", slots)]
    if not inner or depth == _DEEPEST:
        yield name, value
        return
    for step, item in inner:
        yield from parts(item, name + step, depth + 1)


def taken(holder: dict[str, Any], name: str) -> Any:
    """A snapshot of what is removed from there. It needs no copy if nothing else can reach it."""
    x = holder.pop(name)
    if type(x) is not Tensor or not is_strided(x) or not rounds(x):
        return snapshot(x)
    x = x.detach()
    is_packed = x.is_contiguous() and not x.is_conj() and not x.is_neg() and has_memory(x)
    return x if is_packed and is_sole_owner(x) else snapshot(x)


def snapshot(part: Any) -> Any:
    """A copy that later writes cannot reach. Whatever holds numbers becomes a packed tensor."""
    if isinstance(part, Tensor) and not part.is_meta:
        x = part.detach()
        x = x.dequantize() if x.is_quantized else x if x.layout == torch.strided else x.to_dense()
        return as_integers(x).clone(memory_format=torch.contiguous_format)
    if isinstance(part, bytes | bytearray | memoryview) and len(part):
        return torch.frombuffer(bytearray(part), dtype=torch.uint8)
    if isinstance(part, _CONSTANTS) or (isinstance(part, list | tuple | Mapping) and not part):
        return repr(part)
    if isinstance(part, set | frozenset):
        return repr(sorted(map(repr, part)))
    try:
        if hasattr(part, "__array_interface__"):
            return torch.tensor(part.copy())
        if isinstance(part, Number):
            wide = {float: torch.float64, complex: torch.complex128}.get(type(part))
            return torch.tensor(part, dtype=wide)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return repr(part)
    return Opaque(type(part).__name__)
