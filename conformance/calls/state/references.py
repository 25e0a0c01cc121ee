"""Find what a function and its arguments refer to, without running any code of theirs."""

import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FrameType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, TypeVar

import torch
from torch import Tensor

from stridecheck.conformance.torch_internals.ops import OpOverload, OpOverloadPacket, definition_of

T = TypeVar("T")
CONTAINERS = (dict, list, set, deque)
_SEQUENCES = (list, tuple, set, frozenset, deque)
_FRAMEWORKS = ("torch", "numpy", "triton", "_pytest", "pluggy", "hypothesis")
_RECORDS = ("builtins", "types", "collections", "functools", "argparse")
_METHODS = (FunctionType, staticmethod, classmethod, property)
_ALWAYS_CALLED = (
    *("forward", "backward", "setup_context", "__call__", "__getitem__", "__setitem__"),
    *("__getattr__", "__iter__", "__next__", "__enter__", "__exit__", "__iadd__"),
)
_MOST_CLASSES = 4096
_NUMBERS = (int, float, complex, type(None))


def _per_class(ask: Callable[[type], T]) -> Callable[[type], T]:
    """A cache by identity, since to hash a class may run its metaclass's code."""
    known: dict[int, tuple[type, T]] = {}

    def cached(kind: type) -> T:
        if not (found := known.get(id(kind))):
            if len(known) > _MOST_CLASSES:
                known.clear()
            found = known[id(kind)] = kind, ask(kind)
        return found[1]

    return cached


def reachable(roots: Iterable[Any], shared: bool = True) -> dict[int, tuple[Any, Any]]:
    """By id: each thing, and one that refers to it. Globals and classes are `shared`."""
    waiting, found = deque((root, None) for root in roots), {}
    # A method counts once some code names it, or a large library would be walked whole.
    named = {*_ALWAYS_CALLED}
    methods: dict[str, list[Any]] = defaultdict(list)
    while waiting:
        thing, holder = waiting.popleft()
        if id(thing) not in found and type(thing) not in _NUMBERS:
            found[id(thing)] = thing, holder
            waiting.extend((inner, thing) for inner in links(thing, shared))
            for name, method in _methods(thing) if shared else ():
                (waiting if name in named else methods[name]).append((method, thing))
            for name in names_in(thing.__code__) if type(thing) is FunctionType else ():
                named.add(name)
                waiting.extend(methods.pop(name, ()))
    return found


def _methods(thing: Any) -> list[tuple[str, Any]]:
    is_open = issubclass(type(thing), type) and is_theirs(thing.__module__)
    return [pair for pair in vars(thing).items() if type(pair[1]) in _METHODS] if is_open else []


def links(thing: Any, shared: bool = True) -> list[Any]:
    kind = type(thing)
    if kind in (str, bytes):
        return []
    if kind is FunctionType:
        named = _globals_of(thing) if shared else ()
        defaults = thing.__defaults__, thing.__kwdefaults__
        return [*map(contents, thing.__closure__ or ()), *defaults, *vars(thing).values(), *named]
    if issubclass(kind, type):
        held = vars(thing) if shared and is_theirs(thing.__module__) else {}
        data = [x for key, x in held.items() if type(x) not in _METHODS and key[:2] != "__"]
        return [*data, *thing.__bases__] if held else []
    found = [*_built_in_links(thing, kind)]
    if is_record(kind):
        found += [*attributes(thing).values(), *(read_slot(s, thing) for s in slots(kind)), kind]
    return found


def _built_in_links(thing: Any, kind: type) -> Iterable[Any]:
    if issubclass(kind, dict):
        return dict.values(thing)
    if issubclass(kind, _SEQUENCES):
        return items_of(thing)
    if issubclass(kind, Tensor):
        return [thing.grad] if thing.is_leaf or thing.retains_grad else []
    if issubclass(kind, partial):
        return thing.func, thing.args, thing.keywords
    if kind in (MethodType, BuiltinMethodType, staticmethod, classmethod, property):
        return [getattr(thing, name, None) for name in ("__self__", "__func__", "fget")]
    if issubclass(kind, OpOverload | OpOverloadPacket):
        return [definition_of(thing)]
    return ()


def items_of(thing: Any) -> list[Any]:
    """None, if they look like a mass of numbers or words. A subclass may refuse even `len`."""
    base: Any = next(base for base in _SEQUENCES if issubclass(type(thing), base))
    items = [*base.__iter__(thing)]
    return [] if len(items) > 64 and type(items[0]) in (int, float, str) else items


def _globals_of(fn: FunctionType) -> Iterator[Any]:
    """Those that it names, also as the attributes of a module."""
    if not is_theirs(fn.__globals__.get("__name__")):
        return
    names = names_in(fn.__code__)
    near = [*map(contents, fn.__closure__ or ()), *map(sys.modules.get, names)]
    waiting, seen = [*near, *map(fn.__globals__.get, names)], set()
    while waiting:
        if not issubclass(type(thing := waiting.pop()), ModuleType):
            yield thing
        elif id(thing) not in seen and is_theirs(attributes(thing).get("__name__")):
            seen.add(id(thing))
            waiting += map(attributes(thing).get, names)


def names_in(code: CodeType) -> list[str]:
    inner = [name for each in code.co_consts if type(each) is CodeType for name in names_in(each)]
    return [*code.co_names, *inner]


def is_theirs(module: object) -> bool:
    package = str(module).partition(".")[0]
    return package not in _FRAMEWORKS and package not in sys.stdlib_module_names


def is_users(frame: FrameType) -> bool:
    """Whether its code is neither ours nor a framework's."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return is_theirs(package) and package != "stridecheck"


@_per_class
def is_record(kind: type) -> bool:
    """Whether its attributes are the user's data, and not a framework's workings."""
    home = str(kind.__module__)
    public = home.partition(".")[0] in ("torch", "numpy") and "._" not in home
    holds_theirs = issubclass(kind, Tensor | torch.nn.Module) or kind.__name__ == "CustomOpDef"
    is_open = is_theirs(home) or home in _RECORDS or public or holds_theirs
    return is_open and not issubclass(kind, type | ModuleType | FunctionType | MethodType)


def attributes(thing: Any) -> dict[str, Any]:
    with suppress(Exception):  # `vars` would wake a lazy object
        if type(held := object.__getattribute__(thing, "__dict__")) is dict:
            return held
    return {}


@_per_class
def slots(kind: type) -> list[MemberDescriptorType]:
    held = (
        each for base in kind.__mro__ if "__slots__" in vars(base) for each in vars(base).values()
    )
    return [each for each in held if type(each) is MemberDescriptorType]


def read_slot(slot: MemberDescriptorType, owner: Any) -> Any:
    """The slot itself, if it is empty."""
    with suppress(AttributeError):
        return slot.__get__(owner)
    return slot


def contents(cell: CellType) -> Any:
    with suppress(ValueError):  # it is empty
        return cell.cell_contents
    return None
