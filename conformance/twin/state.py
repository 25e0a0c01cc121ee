"""What a call may change besides its arguments. It is put back after each run."""

import operator
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from conformance.twin.values import is_strided, same

Undo = Callable[[], bool]  # returns whether there was anything to undo
_DEEPEST = 6  # links from the function or an argument, not counting those within a module
_STATELESS = ("torch", "numpy", "triton", "_pytest", "hypothesis")


class State:
    """The random state, and the tensors, modules and generators that the `roots` lead to."""

    def __init__(
        self, roots: Iterable[Any], devices: Iterable[torch.device], every_object: bool = False
    ) -> None:
        held = [torch.default_generator, *reachable(roots)]
        self._undo = [undo for thing in held for undo in _undo_for(thing, every_object)]
        self._undo.append(_keeping(random.getstate, random.setstate))
        if numpy := sys.modules.get("numpy.random"):
            self._undo.append(_keeping(numpy.get_state, numpy.set_state, _pickle_alike))
        for device in {device for device in devices if device.type != "cpu"}:
            backend = torch.get_device_module(device)
            read, write = backend.get_rng_state, backend.set_rng_state
            self._undo.append(_keeping(partial(read, device), partial(write, device=device), same))

    def restore(self) -> bool:
        """Returns whether anything had moved."""
        moved = [undo() for undo in self._undo]
        return any(moved)


def reachable(roots: Iterable[Any]) -> Iterator[Any]:
    waiting, seen = deque((root, 0) for root in roots), {}
    while waiting:
        thing, depth = waiting.popleft()
        if id(thing) not in seen and depth <= _DEEPEST:
            seen[id(thing)] = thing
            yield thing
            depth = 0 if isinstance(thing, torch.nn.Module) else depth + 1
            waiting.extend((inner, depth) for inner in _links(thing))


def _links(thing: Any) -> Iterable[Any]:
    kind = type(thing)
    if issubclass(kind, dict):
        return dict.values(thing)
    if issubclass(kind, list | tuple):  # a subclass may refuse even `len`
        items = [*(list if issubclass(kind, list) else tuple).__iter__(thing)]
        return () if len(items) > 64 and isinstance(items[0], int | float | str) else items
    if kind is partial:
        return thing.func, thing.args, thing.keywords
    if kind is MethodType:
        return thing.__self__, thing.__func__
    if kind is FunctionType:
        return _variables(thing)
    theirs = _is_theirs(kind.__module__) and not issubclass(kind, type | ModuleType)
    if theirs or issubclass(kind, torch.nn.Module | SimpleNamespace):
        return getattr(thing, "__dict__", {}).values()
    return ()


def _variables(fn: FunctionType) -> Iterator[Any]:
    for cell in fn.__closure__ or ():
        with suppress(ValueError):  # it is empty
            yield cell.cell_contents
    if _is_theirs(fn.__globals__.get("__name__")):
        yield from (fn.__defaults__, fn.__kwdefaults__)
        yield from (fn.__globals__.get(name) for name in fn.__code__.co_names)


def _is_theirs(module: object) -> bool:
    package = str(module).partition(".")[0]
    return package not in _STATELESS and package not in sys.stdlib_module_names


def _undo_for(thing: Any, every_object: bool = False) -> Iterator[Undo]:
    if isinstance(thing, torch.Generator):
        yield _keeping(thing.get_state, thing.set_state, same)
    elif isinstance(thing, random.Random) and not isinstance(thing, random.SystemRandom):
        yield _keeping(thing.getstate, thing.setstate)
    elif type(thing).__module__ == "numpy.random._generator":
        yield _attribute(thing.bit_generator, "state", _pickle_alike)
    elif isinstance(thing, torch.nn.Module) or (every_object and _has_attributes(thing)):
        attributes = vars(thing)
        for held in (attributes, *attributes.values()):
            if isinstance(held, dict | list | set):
                yield _keeping(partial(copy, held), partial(_refill, held), _hold_the_same)
    elif isinstance(thing, Tensor) and is_strided(thing):
        yield partial(_reset, thing, thing.data, thing.data.clone())
        if thing.is_leaf and thing.requires_grad:
            yield _attribute(thing, "grad", operator.is_)
            yield from _undo_for(thing.grad)


def _has_attributes(thing: Any) -> bool:
    kind = type(thing)
    plain = not issubclass(kind, type | ModuleType | Tensor) and hasattr(thing, "__dict__")
    return plain and (kind is SimpleNamespace or _is_theirs(kind.__module__))


def _keeping(
    read: Callable[[], Any], write: Callable[[Any], Any], equal: Any = operator.eq
) -> Undo:
    saved = read()

    def undo() -> bool:
        if moved := not equal(read(), saved):
            write(saved)
        return moved

    return undo


def _attribute(owner: Any, name: str, equal: Any) -> Undo:
    return _keeping(partial(getattr, owner, name), partial(setattr, owner, name), equal)


def _pickle_alike(one: Any, other: Any) -> bool:
    return pickle.dumps(one) == pickle.dumps(other)


def _hold_the_same(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        one, other = [*one, *one.values()], [*other, *other.values()]
    return len(one) == len(other) and all(map(operator.is_, one, other))


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    (container.extend if isinstance(container, list) else container.update)(contents)


def _reset(x: Tensor, memory: Tensor, values: Tensor) -> bool:
    """Through `data`, so that graphs which have saved the tensor stay valid."""
    if written := not same(memory, values):
        memory.copy_(values)
    if replaced := type(memory) is Tensor and not x.data.is_set_to(memory):
        x.data = memory
    return written or replaced
