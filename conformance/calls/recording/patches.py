"""What the tests have changed in a package. A process that imports it afresh would not have it."""

import operator
import re
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from types import FunctionType
from typing import Any, NamedTuple
from unittest.mock import NonCallableMock

import torch

from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.calls.state.references import (
    attributes,
    is_record,
    names_in,
    reachable,
)

Namespace = tuple[str, Mapping[Any, Any]]  # of a module, class, object or dict, by its name
_SETTINGS = (bool, int, float, str, type(None), Enum, torch.dtype, FunctionType, NonCallableMock)
_DEEPEST, _MOST_ITEMS = 4, 1000  # of the settings within settings that are watched for secrets
_ABSENT = object()


class Patched(NamedTuple):
    """A patched string may be a secret, so it is kept apart from the call."""

    patches: list[tuple[str, Any, Any, str]]  # as `with_patches` takes them
    strings: dict[str, str]  # by the variable that a script takes each from
    private: dict[str, str]  # every text in what has changed, with the name of that


class _Watched(NamedTuple):
    place: str
    live: Any  # a mapping or a list
    first: dict[Any, Any]
    is_copied: bool  # with a call

    def changes(self) -> dict[Any, Any]:
        first, values = self.first, self.live if type(self.live) is list else self.live.values()
        if len(values) == len(first) and all(map(operator.is_, first.values(), values)):
            return {}
        return {key: x for key, x in _keyed(self.live).items() if first.get(key, _ABSENT) is not x}


class Patches:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._watched: dict[int, _Watched] = {}
        self._namespaces = 0

    def watch(self, namespaces: list[Namespace]) -> None:
        """The list only grows."""
        new, self._namespaces = namespaces[self._namespaces :], len(namespaces)
        self._watched |= {id(held): _Watched(place, held, dict(held), True) for place, held in new}
        for place, held in new:
            self._watch_within(place, held, _DEEPEST)

    def made(self) -> Patched:
        """A namespace in which other things changed has set itself up, and will do so again."""
        found = Patched([], {}, {})
        for watched in self._watched.values():
            if not (changes := watched.changes()):
                continue
            for key, value in changes.items():
                for text in (
                    () if _is_pythons(key) or _is_lent(key, value) else self._texts_in(value)
                ):
                    found.private[text] = _variable_for(watched.place, key)
            replaced = {key: value for key, value in changes.items() if key in watched.first}
            if watched.is_copied and all(issubclass(type(x), _SETTINGS) for x in replaced.values()):
                for key, value in replaced.items():
                    name = _variable_for(watched.place, key) * _is_text(value)
                    while name in found.strings:  # two keys may be spelt alike
                        name += "_"
                    found.patches.append((watched.place, key, None if name else value, name))
                    found.strings.update({name: str(value)} if name else {})
        return found

    def _watch_within(self, place: str, holder: Any, depth: int) -> None:
        for key, thing in _keyed(holder).items() if depth else ():
            kind = type(thing)
            if kind in (list, dict, OrderedDict, defaultdict):
                held = thing
            elif callable(thing) or not is_record(kind) or not (held := attributes(thing)):
                continue
            if id(held) not in self._watched and len(held) <= _MOST_ITEMS and not _is_pythons(key):
                self._watched[id(held)] = _Watched(_joined(place, key), held, _keyed(held), False)
                self._watch_within(_joined(place, key), held, depth - 1)

    def _texts_in(self, value: Any) -> Iterator[str]:
        kind, roots = type(value), [value]
        if issubclass(kind, Enum) or (kind is FunctionType and self._scope.of(value)):
            return  # it is in the package's source
        if issubclass(kind, NonCallableMock):
            effect = value.side_effect
            effects = effect.__reduce__()[1] if type(effect) is type(iter([])) else effect
            roots = [value._mock_return_value, value._mock_wraps, effects]
        for x, _ in reachable(roots, shared=False).values():
            held = [x]
            if type(x) is FunctionType and not self._scope.of(x):
                held = [*x.__code__.co_consts, *map(x.__globals__.get, names_in(x.__code__))]
            texts = (each.decode("latin-1") if type(each) is bytes else each for each in held)
            yield from map(str, filter(_is_text, texts))


def _keyed(held: Any) -> dict[Any, Any]:
    return dict(enumerate(held) if type(held) is list else held)


def _is_text(value: Any) -> bool:
    return issubclass(type(value), str) and not issubclass(type(value), Enum)


def _is_pythons(key: Any) -> bool:
    return type(key) is str and key.startswith("__")


def _is_lent(key: Any, value: Any) -> bool:
    """Triton's interpreter copies its globals into each kernel's module."""
    interpreter = sys.modules.get("triton.runtime.interpreter")
    return interpreter is not None and vars(interpreter).get(key, _ABSENT) is value


def _joined(place: str, key: Any) -> str:
    """To print a key of another type might run the package's code."""
    plain = issubclass(type(key), str | int | Enum | torch.dtype)
    return f"{place}.{key if plain else type(key).__name__}"


def _variable_for(place: str, key: Any) -> str:
    return re.sub("[^A-Z0-9]+", "_", f"stridecheck {_joined(place, key)}".upper())
