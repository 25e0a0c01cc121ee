"""What to call a function and its arguments, and how to know them again in another process."""

import hashlib
import inspect
import linecache
import re
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any

import torch
from torch.autograd.function import FunctionMeta

from stridecheck.conformance.privacy import hide
from stridecheck.conformance.torch_internals.dynamo import uncompiled
from stridecheck.conformance.torch_internals.ops import operator_of, schema_of

_PLAIN = (bool, int, float, complex, str, bytes, type(None), slice, Enum, torch.dtype, torch.Size)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_DEEPEST = 4


def name_of(fn: Any) -> str:
    """A module's or an `autograd.Function`'s is that of its class."""
    owner = getattr(fn, "__self__", None)
    if isinstance(fn, partial):
        return name_of(fn.func)
    if op := operator_of(fn):
        return str(op.__name__).removesuffix(".default")
    name = getattr(fn, "__name__", None)
    if not isinstance(name, str):
        return type(uncompiled(fn)).__name__
    if owner is not None and (name in ("apply", "forward", "__call__") or "_call_impl" in name):
        return owner.__name__ if isinstance(owner, type) else type(owner).__name__
    return name


def positional_names(fn: Any, count: int) -> list[str]:
    """The parameters that `count` arguments go to, as far as the function tells."""
    names, rest = [], "args"
    with suppress(AttributeError, TypeError, ValueError):
        if op := operator_of(fn):
            names = [argument.name for argument in schema_of(op).arguments]
        else:
            parameters = inspect.signature(_body_of(fn)).parameters.values()
            names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
            rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), rest)
    return (names + [f"{rest}[{at}]" for at in range(count)])[:count]


def _body_of(fn: Any) -> Callable[..., Any]:
    owner: Any = getattr(fn, "__self__", None)
    if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        takes_context = owner.setup_context is torch.autograd.Function.setup_context
        return partial(owner.forward, None) if takes_context else owner.forward
    body: Callable[..., Any] = fn.forward if isinstance(fn, torch.nn.Module) else fn
    return body


def literal_of(value: Any) -> str:
    """Empty unless it is short and plain."""
    items = value if type(value) in (tuple, list) else [value]
    text = hide(repr(value)) if all(isinstance(item, _PLAIN) for item in items) else ""
    return text * (len(text) <= 40)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def portrait(value: Any, home: str, depth: int = 0) -> object:
    """What sets a value apart, without what changes from run to run or when lines are moved.

    The module `home` goes unnamed, so that a file of calls can be renamed.
    """

    def of(*parts: Any) -> list[object]:
        return [portrait(part, home, depth + 1) for part in parts] if depth < _DEEPEST else []

    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, torch.Tensor):
        shape = None if value.is_nested else tuple(value.shape)
        return shape, str(value.dtype), value.device.type, value.requires_grad
    if isinstance(value, tuple):
        return of(*tuple.__iter__(value))  # a subclass may refuse `len`
    if isinstance(value, partial):
        return of(value.func, value.args, *value.keywords.items())
    if isinstance(value, MethodType) or _is_built_in_apply(value):
        return of(value.__self__, value.__name__)
    if op := operator_of(value):
        return str(op)
    if isinstance(value, torch.nn.Module):
        return of(type(value), *value.children())
    named = value if hasattr(value, "__qualname__") else type(value)
    module = getattr(named, "__module__", None)
    name = [None if module == home else module, named.__qualname__]
    if isinstance(value, FunctionType):
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # it is empty
                cells.append(cell.cell_contents)
        text = _text_of(value.__code__) if value.__name__ == "<lambda>" else None
        return name, text, of(*filter(callable, [*cells, *(value.__defaults__ or ())]))
    return name


def settings_of(fn: Any, home: str) -> object:
    """What sets one call of a function apart from another, besides its arguments."""
    module = getattr(fn, "__self__", fn)
    if isinstance(module, torch.nn.Module):
        return _ADDRESS.sub("", repr(module)), module.training
    if _is_built_in_apply(fn):  # what the Python method of earlier versions holds
        return [portrait(torch.autograd.Function, home)]
    with suppress(TypeError, ValueError):
        held = [*inspect.getclosurevars(fn).nonlocals.values(), *(fn.__defaults__ or ())]
        return [portrait(value, home) for value in held]
    return None


def _is_built_in_apply(fn: Any) -> bool:
    """As a Function's is from torch 2.14."""
    return type(fn) is BuiltinMethodType and isinstance(fn.__self__, FunctionMeta)


def _text_of(code: CodeType) -> object:
    spans = [
        ((first, start), (last, end))
        for first, last, start, end in code.co_positions()
        if first and last and start is not None and end
    ]
    if not spans or not (source := linecache.getlines(code.co_filename)):
        return code.co_names, code.co_code
    (first, start), (last, end) = min(span[0] for span in spans), max(span[1] for span in spans)
    lines = [line.encode() for line in source[first - 1 : last]]
    return b"".join(b"".join([*lines[:-1], lines[-1][:end]])[start:].split())
