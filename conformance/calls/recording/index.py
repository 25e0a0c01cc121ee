"""What a package's modules offer. It is by code, which is all that a frame tells."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import torch

from stridecheck.conformance.calls.recording.natives import (
    APPLY_IS_NATIVE,
    Framed,
    call_native,
    is_native,
)
from stridecheck.conformance.calls.recording.patches import Namespace
from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.calls.running.naming import name_of
from stridecheck.conformance.calls.state.references import attributes, contents
from stridecheck.conformance.torch_internals.ops import CustomOpDef

_DEEPEST = 4  # decorators
_MOST_SETTINGS = 200


class Offered(NamedTuple):
    function: Any  # whose frame begins a call of it
    thing: Any  # that function, or an object whose `__call__` it is
    name: str
    module: str
    owner: type | None  # if it is in a class
    is_bound: bool

    def is_running(self, variables: dict[str, Any]) -> bool:
        """All that one decorator makes share their code, and differ in what they hold."""
        code = self.function.__code__
        if self.thing is not self.function:
            return bool(code.co_argcount) and variables.get(code.co_varnames[0]) is self.thing
        with suppress(ValueError):  # a cell is empty
            cells = zip(code.co_freevars, self.function.__closure__ or ())
            return all(variables.get(name) is cell.cell_contents for name, cell in cells)
        return False


class Index:
    def __init__(self, scope: Scope) -> None:
        self.by_code: dict[int, list[Offered]] = {}
        self.names: dict[int, tuple[str, Any]] = {}  # by which another process finds an object
        self.namespaces: list[Namespace] = []
        self._scope = scope
        self._modules_loaded = 0
        self._framed: dict[int, Framed] = {}
        self._listed: dict[str, ModuleType] = {}

    def refresh(self) -> None:
        """List the modules that have been imported since."""
        if len(sys.modules) != self._modules_loaded:
            self._modules_loaded = len(sys.modules)
            for name, module in list(sys.modules.items()):
                is_new = self._scope[name] and self._listed.get(name) is not module
                if is_new and issubclass(type(module), ModuleType):
                    self._listed[name] = module
                    self._list(name, module)
                    self.frame_natives(module)

    def frame_natives(self, module: ModuleType | None) -> None:
        for name, held in list(vars(module).items()) if module and self._framed else ():
            if id(held) in self._framed:
                setattr(module, name, self._framed[id(held)])

    def _list(self, module: str, namespace: ModuleType | type, prefix: str = "") -> None:
        self.namespaces.append((f"{module}:{prefix}".rstrip("."), vars(namespace)))
        owner = namespace if isinstance(namespace, type) else None
        for key, held in list(vars(namespace).items()):
            kind, place = type(held), f"{module}:{prefix}{key}"
            thing = held.__func__ if kind in (staticmethod, classmethod) else held
            if (settings := self._settings_in(held)) and not key.startswith("__"):
                self.namespaces.append((place, settings))
            if id(thing) in self.names or not self._is_the_packages(thing):
                continue
            self.names[id(thing)] = place + ".__func__" * (kind is classmethod), thing
            if is_native(thing):
                self._framed[id(thing)] = Framed(call_native, thing)
            elif not issubclass(kind, type):
                self._offer(thing, key, module, owner, is_static=kind is staticmethod)
            elif not issubclass(thing, torch.autograd.Function):  # whose methods are autograd's
                self._list(module, thing, f"{prefix}{key}.")
            elif APPLY_IS_NATIVE:
                self._offer(thing.forward, "forward", module, thing, is_static=True)

    def _offer(
        self, thing: Any, key: str, module: str, owner: type | None, is_static: bool
    ) -> None:
        is_function = type(thing) is FunctionType
        function = thing if is_function else type(thing).__call__
        is_special = key.startswith("__") and key.endswith("__") and key != "__call__"
        if type(function) is FunctionType and not is_special:
            name = key if owner else _name(thing, key)
            home = thing.__module__ if is_function and self._scope.of(thing) else module
            is_bound = bool(owner) and is_function and not is_static
            offered = Offered(function, thing, name, home, owner, is_bound)
            self.by_code.setdefault(id(function.__code__), []).append(offered)

    def _settings_in(self, thing: Any) -> Mapping[Any, Any]:
        """A test may set an option in a dict of the package's, or in an object such as `config`."""
        kind = type(thing)
        is_object = kind is SimpleNamespace or (self._scope.of(kind) and not callable(thing))
        held: Mapping[Any, Any] = attributes(thing) if is_object else thing if kind is dict else {}
        return held if len(held) <= _MOST_SETTINGS and not issubclass(kind, Enum) else {}

    def _is_the_packages(self, thing: Any) -> bool:
        """A bare object is a sentinel. An extension that torch has built is in no package."""
        if is_native(thing):
            return bool(self._scope.of(thing)) or "." not in thing.__module__
        if issubclass(type(thing), type):
            return bool(self._scope.of(thing))
        return type(thing) is object or self._leads_in(thing)

    def _leads_in(self, thing: Any, depth: int = 0) -> bool:
        """Whether it is a function of the package's, or wraps one."""
        kind = type(thing)
        if kind is FunctionType and self._scope[thing.__globals__.get("__name__")]:
            return True
        if kind is torch.jit.ScriptFunction:
            return bool(self._scope[thing.qualified_name.removeprefix("__torch__.")])
        if depth == _DEEPEST or not callable(thing) or issubclass(kind, type | torch.nn.Module):
            return False
        return any(self._leads_in(inner, depth + 1) for inner in _held_by(thing))


def _held_by(thing: Any) -> list[Any]:
    cells = thing.__closure__ or () if type(thing) is FunctionType else ()
    return [*attributes(thing).values(), *map(contents, cells)]


def _name(thing: Any, key: str) -> str:
    """A wrapper that has not taken its function's name goes by the one that it is stored under."""
    if type(thing) is FunctionType:
        return key if "<" in thing.__qualname__ else thing.__name__
    return name_of(thing) if isinstance(thing, CustomOpDef) else key
