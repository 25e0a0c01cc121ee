"""The tensors that a call holds: in modules and other objects, closures, `.grad` and attributes."""

import dis
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from keyword import iskeyword
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from torch import Tensor, nn

from stridecheck.conformance.calls.running.naming import positional_names
from stridecheck.conformance.calls.state.references import (
    attributes,
    contents,
    is_record,
    is_theirs,
    items_of,
    read_slot,
    slots,
)
from stridecheck.conformance.tensors import has_memory

FUNCTION = "self"  # the name of the function itself, or of its method's object
ROOT = "\0"  # in a path, stands for where it starts
_PLAIN = (type(None), bool, int, float, str)
_REGISTERED = ("_parameters", "_buffers", "_modules")
Step = tuple[str, str, Any]  # a name, a path from the holder, and what is there


class Held(NamedTuple):
    thing: Any
    root: str  # an argument's name, or "" for the function
    path: str = ROOT  # from there, as Python
    holders: tuple[Any, ...] = ()  # the objects on the way

    @property
    def is_global(self) -> bool:
        return self.path.rpartition("[")[0].endswith(".__globals__")


def held_by(fn: Any, arguments: Mapping[str, Any]) -> dict[str, Held]:
    """By the name of each way to it, the shortest first. None of the user's code is run."""
    waiting = deque([*((n, Held(x, n)) for n, x in arguments.items()), (FUNCTION, Held(fn, ""))])
    found, seen = dict[str, Held](), dict[int, Any]()
    while waiting:
        name, held = waiting.popleft()
        if issubclass(type(thing := held.thing), Tensor) and held.holders:
            while name in found or name in arguments:
                name += "'"
            found[name] = held
        if id(thing) not in seen:
            seen[id(thing)], holders = thing, (*held.holders, thing)
            for inner, step, part in _within(thing, name):
                if type(part) not in _PLAIN:
                    path = step.replace(ROOT, held.path)
                    waiting.append((inner, Held(part, held.root, path, holders)))
    return found


def _within(thing: Any, name: str) -> Iterator[Step]:
    kind = type(thing)
    if kind is FunctionType:
        wrapped = attributes(thing).get("__wrapped__")
        yield from ((name if x is wrapped else n, path, x) for n, path, x in _variables(thing))
    elif issubclass(kind, partial):
        yield name, f"{ROOT}.func", thing.func
        for at, each in enumerate(positional_names(thing.func, len(thing.args))):
            yield each, f"{ROOT}.args[{at}]", thing.args[at]
        yield from ((key, f"{ROOT}.keywords[{key!a}]", x) for key, x in thing.keywords.items())
    elif kind in (MethodType, BuiltinMethodType):
        yield name, f"{ROOT}.__self__", thing.__self__
    elif issubclass(kind, dict):
        for at, (key, x) in enumerate(dict.items(thing)):
            if type(key) in (str, int):
                yield f"{name}[{key!r}]", f"{ROOT}[{key!a}]", x
            else:
                yield f"{name}.values()[{at}]", f"[*{ROOT}.values()][{at}]", x
    elif issubclass(kind, list | tuple | deque):
        yield from ((f"{name}[{at}]", f"{ROOT}[{at}]", x) for at, x in enumerate(items_of(thing)))
    for key, x in _fields(thing).items() if is_record(kind) else ():
        plain = key.isidentifier() and key.isascii() and not iskeyword(key)
        yield f"{name}.{key}", f"{ROOT}.{key}" if plain else f"getattr({ROOT}, {key!a})", x


def _fields(thing: Any) -> dict[str, Any]:
    kind = type(thing)
    fields = {slot.__name__: read_slot(slot, thing) for slot in slots(kind)} | attributes(thing)
    if issubclass(kind, nn.Module):
        registered = [fields.pop(table, {}).items() for table in _REGISTERED]
        return {key: x for table in registered for key, x in table} | fields
    if issubclass(kind, Tensor) and not has_memory(thing):  # a wrapper's parts are its own business
        return {}
    if issubclass(kind, Tensor) and (thing.is_leaf or thing.retains_grad):
        fields["grad"] = thing.grad
    return {key: x for key, x in fields.items() if type(key) is str}


def _variables(fn: FunctionType) -> Iterator[Step]:
    """Of its globals, only tensors and modules: the rest is a library's own business."""
    code, defaults = fn.__code__, fn.__defaults__ or ()
    for at, (name, cell) in enumerate(zip(code.co_freevars, fn.__closure__ or ())):
        yield name, f"{ROOT}.__closure__[{at}].cell_contents", contents(cell)
    for at, (name, x) in enumerate(
        zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults)
    ):
        yield name, f"{ROOT}.__defaults__[{at}]", x
    for name, x in (fn.__kwdefaults__ or {}).items():
        yield name, f"{ROOT}.__kwdefaults__[{name!a}]", x
    for name in _globals_in(code) if is_theirs(fn.__globals__.get("__name__")) else ():
        if issubclass(type(x := fn.__globals__.get(name)), Tensor | nn.Module):
            yield name, f"{ROOT}.__globals__[{name!a}]", x


@lru_cache(maxsize=1024)
def _globals_in(code: CodeType) -> list[str]:
    inner = [
        name for each in code.co_consts if type(each) is CodeType for name in _globals_in(each)
    ]
    own = [op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"]
    return list(dict.fromkeys([*own, *inner]))
