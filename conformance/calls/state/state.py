"""Put back what a call changes besides its arguments."""

import random
import sys
from collections.abc import Collection, Iterable, Iterator
from types import FunctionType
from typing import Any, TypeVar

import torch
from torch import Tensor

from stridecheck.conformance.calls.devices import fault_on, random_state
from stridecheck.conformance.calls.state.references import CONTAINERS, attributes, links, reachable
from stridecheck.conformance.calls.state.undoing import (
    Undo,
    is_array,
    keeping,
    lock_if_huge,
    pickle_alike,
    values,
    variables,
)

T = TypeVar("T")
RANDOM = id(torch.default_generator)  # and all the other generators that nobody passes
# What they keep in their attributes is no cache: each run must start from the same step.
_STEPPED = (
    *(Tensor, torch.nn.Module, torch.optim.Optimizer),
    *(torch.optim.lr_scheduler.LRScheduler, torch.amp.GradScaler),
)


class State:
    """Tensors, arrays, generators, modules and optimizers are restored after each run. Any other
    variable may be a cache whose staleness is a bug, so it waits until the check is over."""

    def __init__(
        self,
        fn: Any,
        arguments: list[Any],
        held: Iterable[Tensor],
        devices: Collection[torch.device],
        is_a_copy: bool,
    ) -> None:
        """If the call `is_a_copy`, so are its objects, and all of them are restored each time."""
        self._held = reachable([fn, *arguments, *held, torch.default_generator])
        self._given = reachable([fn] * is_a_copy + arguments, shared=False)
        self._links = {at: links(thing) for at, (thing, _) in self._held.items()}
        self._variables = {at: [*variables(x)] for at, (x, _) in self._held.items()}
        self._locked = [x for x, _ in self._held.values() if lock_if_huge(x)]
        self._changed: set[int] = set()
        self._devices = devices
        self._undo = [(RANDOM, undo) for undo in _random_state(devices)]
        for at, (thing, _) in self._held.items():
            self._undo += [(at, undo) for undo in values(thing)]
            is_copied = is_a_copy and at in self._given and attributes(thing)
            if is_copied or issubclass(type(thing), _STEPPED):
                parts = _with_containers(thing, {})
                self._undo += [
                    (0, undo) for part in parts for undo in self._variables.get(part, ())
                ]

    def every(self, kind: type[T]) -> list[T]:
        return [x for x, _ in self._held.values() if issubclass(type(x), kind)]

    def restore(self, holders: Iterable[int]) -> set[int]:
        """After each run, which changed a tensor within each of the `holders`. Returns the ids of
        what had moved, with 0 for any variable."""
        theirs = [(0, undo) for at in holders for undo in self._variables.get(at, ())]
        moved = {at for at, undo in (*self._undo, *theirs) if self._attempt(undo)}
        self._changed |= moved
        return moved

    def finish(self) -> None:
        """Restore the arguments' objects, and any that hold a tensor which was changed or replaced:
        a position or a flag must fit the tensor that it describes."""
        due = {*self._given}
        for at, (thing, _) in self._held.items():
            arrays = {id(x) for x in self._links[at] if is_array(x)}
            if arrays and (arrays & self._changed or arrays - {*map(id, links(thing))}):
                due.update(self._with_holders(thing))
        for undo in (undo for at in due for undo in self._variables.get(at, ())):
            undo()
        for array in self._locked:
            array.flags.writeable = True

    def _attempt(self, undo: Undo) -> bool:
        """What is on a lost device cannot be put back, but all the rest must be."""
        try:
            return undo()
        except RuntimeError:
            if not fault_on(self._devices):
                raise
            return False

    def _with_holders(self, thing: Any) -> Iterator[int]:
        yield id(thing)
        holder = self._held[id(thing)][1]
        while holder is not None and not issubclass(type(holder), FunctionType | type):
            yield id(holder)
            holder = self._held[id(holder)][1]


def _with_containers(thing: Any, found: dict[int, None]) -> dict[int, None]:
    found[id(thing)] = None
    for inner in links(thing, shared=False):
        if issubclass(type(inner), CONTAINERS) and id(inner) not in found:
            _with_containers(inner, found)
    return found


def _random_state(devices: Iterable[torch.device]) -> Iterator[Undo]:
    yield keeping(random.getstate, random.setstate)
    if numpy := sys.modules.get("numpy.random"):
        yield keeping(numpy.get_state, numpy.set_state, _draw_alike)
    yield from (keeping(*random_state(device), torch.equal) for device in devices)


def _draw_alike(one: Any, other: Any) -> bool:
    """The usual generator's state is a tuple, which is quicker to compare than to pickle."""
    if type(one) is type(other) is tuple:
        return bool(one[2:] == other[2:] and one[1].tobytes() == other[1].tobytes())
    return pickle_alike(one, other)
