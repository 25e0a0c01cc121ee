"""What the tests have changed in a package. A process that imports it afresh would not have it."""

import operator
from collections.abc import Mapping
from enum import Enum
from types import FunctionType
from typing import Any
from unittest.mock import NonCallableMock

import torch

Namespace = tuple[
    str, Mapping[Any, Any]
]  # the name of a module, class, object or dict, and its contents
_SETTINGS = (bool, int, float, str, type(None), Enum, torch.dtype, FunctionType, NonCallableMock)


class Patches:
    def __init__(self) -> None:
        self._watched: list[tuple[Namespace, dict[Any, Any]]] = []

    def watch(self, namespaces: list[Namespace]) -> None:
        """The list only grows."""
        self._watched += [(each, dict(each[1])) for each in namespaces[len(self._watched) :]]

    def made(self) -> list[tuple[str, Any, Any]]:
        """A namespace in which other things changed has set itself up, and will do so again."""
        found = []
        for (place, now), first in self._watched:
            if not all(map(operator.is_, first.values(), now.values())):
                changed = [key for key in first if now.get(key, first[key]) is not first[key]]
                if all(issubclass(type(now[key]), _SETTINGS) for key in changed):
                    found += [(place, key, now[key]) for key in changed]
        return found
