"""The ways into a package, and the call that a new frame stands for.

A frame tells its code and not its function, so what the package's modules hold is listed first.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from inspect import CO_NEWLOCALS, CO_VARARGS, CO_VARKEYWORDS, getattr_static
from types import CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.autograd import Function
from torch.nn import Module

from conformance.recording.natives import Framed, call_native, is_native
from conformance.recording.scope import Scope, is_doctest
from conformance.twin.naming import name_of

_DEEPEST = 4  # decorators
# Each calls its first argument, which may be the package's.
_GO_BETWEENS: list[Any] = [
    *(Module.__call__, vars(Function)["apply"].__func__),
    *(OpOverload.__call__, OpOverloadPacket.__call__, call_native),
]


class Entered(NamedTuple):
    package: str
    op: str
    home: str  # tells it from its namesakes
    fn: Any
    args: list[Any]
    kwargs: dict[str, Any]


class _Door(NamedTuple):
    function: Any  # whose frame it is
    thing: Any  # as the package offers it: that function, or an object whose `__call__` that is
    name: str
    module: str
    owner: type | None = None  # if it is a method, or a static one
    is_bound: bool = False


class Doors:
    def __init__(self, scope: Scope) -> None:
        self.by_code: dict[int, list[_Door]] = {id(fn.__code__): [] for fn in _GO_BETWEENS}
        self.names: dict[int, tuple[str, Any]] = {}  # by which another process finds an object
        self.namespaces: list[ModuleType | type] = []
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

    def entered(self, frame: FrameType) -> Entered | None:
        """None if the frame is not the start of a call that could be made again."""
        code, variables = frame.f_code, frame.f_locals
        if between := next((fn for fn in _GO_BETWEENS if fn.__code__ is code), None):
            (subject, *args), kwargs = _arguments(between, variables)
            return self._through_go_between(subject, args, kwargs)
        for door in self.by_code.get(id(code), ()):
            if _is_running(door, variables):
                return self._through(door, *_arguments(door.function, variables))
        module = frame.f_globals.get("__name__")
        if self._scope[module] and _is_plain_function(code) and self._is_tests(frame.f_back):
            # Such as a closure that the package gave the test.
            cells = tuple(CellType(variables.get(name)) for name in code.co_freevars)
            fn = FunctionType(code, frame.f_globals, closure=cells)
            home = f"{module}.{code.co_qualname}"
            return Entered(self._scope[module], code.co_name, home, fn, *_arguments(fn, variables))
        return None

    def _is_tests(self, frame: FrameType | None) -> bool:
        name = frame and frame.f_globals.get("__name__")
        return frame is not None and (is_doctest(frame) or self._scope.is_test(str(name)))

    def _through_go_between(
        self, subject: Any, args: list[Any], kwargs: dict[str, Any]
    ) -> Entered | None:
        scope = self._scope
        if is_native(subject):
            place = self.names[id(subject)][0]
            return Entered(
                scope[place.partition(":")[0]], subject.__name__, place, subject, args, kwargs
            )
        if isinstance(subject, OpOverload | OpOverloadPacket):
            packet: Any = getattr(subject, "overloadpacket", subject)
            name = packet._qualified_op_name
            defined = torch._library.custom_ops.OPDEFS.get(name)
            package = scope.of(defined._init_fn) if defined else scope[name.partition("::")[0]]
            return (
                Entered(package, name_of(subject), name, subject, args, kwargs) if package else None
            )
        is_class = isinstance(subject, type)
        kind: Any = subject if is_class else type(subject)
        if kind.__module__ == torch.nn.utils.parametrize.__name__:
            kind = kind.__bases__[0]
        if not scope.of(kind) and not scope.of(getattr_static(kind, "forward", None)):
            return None
        kind = self._packages_class(kind, kind)
        package = scope.of(kind) or scope.of(kind.forward)
        fn = subject.apply if is_class else subject
        return Entered(package, kind.__name__, _full_name(kind), fn, args, kwargs)

    def _through(self, door: _Door, args: list[Any], kwargs: dict[str, Any]) -> Entered | None:
        package, fn, name = self._scope[door.module], door.thing, door.name
        if door.thing is not door.function:
            args = args[1:]
        if not door.owner:
            return Entered(package, name, f"{door.module}.{name}", fn, args, kwargs)
        kind = door.owner
        if door.is_bound and args:
            subject, *args = args
            fn = MethodType(fn, subject)
            kind = self._packages_class(
                subject if isinstance(subject, type) else type(subject), kind
            )
        op = kind.__name__ if name in ("forward", "__call__") else f"{kind.__name__}.{name}"
        home = _full_name(kind) + op.removeprefix(kind.__name__)
        return Entered(package, op, home, fn, args, kwargs)

    def _packages_class(self, kind: type, otherwise: type) -> type:
        return next((base for base in kind.__mro__ if self._scope.of(base)), otherwise)

    def _list(self, module: str, namespace: ModuleType | type, prefix: str = "") -> None:
        self.namespaces.append(namespace)
        owner = namespace if isinstance(namespace, type) else None
        for key, held in list(vars(namespace).items()):
            kind, place = type(held), f"{module}:{prefix}{key}"
            thing = held.__func__ if kind in (staticmethod, classmethod) else held
            if issubclass(kind, type):
                if self._scope.of(held) and id(held) not in self.names:
                    self.names[id(held)] = place, held
                    if not issubclass(held, Function):  # whose methods are for autograd to call
                        self._list(module, held, f"{prefix}{key}.")
            elif kind is object:  # a sentinel
                self.names.setdefault(id(held), (place, held))
            elif is_native(held) and not owner and self._is_own_extension(held):
                self.names.setdefault(id(held), (place, held))
                self._framed.setdefault(id(held), Framed(call_native, held))
            elif id(thing) not in self.names and self._leads_in(thing):
                self.names[id(thing)] = place + ".__func__" * (kind is classmethod), thing
                function = thing if type(thing) is FunctionType else type(thing).__call__
                is_special = key.startswith("__") and key.endswith("__") and key != "__call__"
                if type(function) is FunctionType and not is_special:
                    name = key if owner else _name(thing, key)
                    is_bound = bool(owner) and kind is not staticmethod and function is thing
                    door = _Door(function, thing, name, self._home(thing, module), owner, is_bound)
                    self.by_code.setdefault(id(function.__code__), []).append(door)

    def _is_own_extension(self, native: Any) -> bool:
        """One that `torch.utils.cpp_extension` has loaded is in no package."""
        return bool(self._scope.of(native)) or "." not in native.__module__

    def _home(self, thing: Any, module: str) -> str:
        return (
            str(thing.__module__)
            if type(thing) is FunctionType and self._scope.of(thing)
            else module
        )

    def _leads_in(self, thing: Any, depth: int = 0) -> bool:
        """Whether it is a function of the package's, or wraps one."""
        kind = type(thing)
        if kind is FunctionType and self._scope[thing.__globals__.get("__name__")]:
            return True
        if kind is torch.jit.ScriptFunction:
            return bool(self._scope[thing.qualified_name.removeprefix("__torch__.")])
        if depth == _DEEPEST or not callable(thing) or issubclass(kind, type | Module):
            return False
        return any(self._leads_in(inner, depth + 1) for inner in _held_by(thing))


def _held_by(thing: Any) -> Iterator[Any]:
    with suppress(AttributeError):
        yield from list(object.__getattribute__(thing, "__dict__").values())
    for cell in thing.__closure__ or () if type(thing) is FunctionType else ():
        with suppress(ValueError):  # it is empty
            yield cell.cell_contents


def _name(thing: Any, key: str) -> str:
    """A wrapper that has not taken its function's name goes by the one that it is stored under."""
    if type(thing) is FunctionType:
        return key if "<" in thing.__qualname__ else thing.__name__
    return name_of(thing) if "_opoverload" in getattr(thing, "__dict__", ()) else key


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _is_plain_function(code: CodeType) -> bool:
    """As opposed to a method, a module, a class's body or a comprehension."""
    named = code.co_name == "<lambda>" or not code.co_name.startswith(("<", "__"))
    is_method = "." in code.co_qualname.rpartition("<locals>.")[2]
    return named and not is_method and bool(code.co_flags & CO_NEWLOCALS)


def _is_running(door: _Door, variables: dict[str, Any]) -> bool:
    """All that one decorator makes share their code, and differ in what they hold."""
    code = door.function.__code__
    if door.thing is not door.function:
        return bool(code.co_argcount) and variables.get(code.co_varnames[0]) is door.thing
    with suppress(ValueError):
        cells = zip(code.co_freevars, door.function.__closure__ or ())
        return all(variables.get(name) is cell.cell_contents for name, cell in cells)
    return False


def _arguments(fn: FunctionType, variables: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """As they were given. Defaults are left out, since a copy of one may not do."""
    code = fn.__code__
    count, named = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    names, rest = code.co_varnames[:named], list(code.co_varnames[named:])
    more = variables.get(rest.pop(0), ()) if code.co_flags & CO_VARARGS else ()
    keywords = variables.get(rest[0], {}) if code.co_flags & CO_VARKEYWORDS else {}
    defaults = dict(zip(names[:count][::-1], (fn.__defaults__ or ())[::-1])) | (
        fn.__kwdefaults__ or {}
    )
    given = [
        name for name in names if name not in defaults or variables.get(name) is not defaults[name]
    ]
    if not more:
        count = next(
            (at for at in range(code.co_posonlyargcount, count) if names[at] not in given), count
        )
    args = [*(variables.get(name) for name in names[:count]), *more]
    return args, {
        **{name: variables.get(name) for name in names[count:] if name in given},
        **keywords,
    }
