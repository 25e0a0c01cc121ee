"""What the tests have changed in a package. A process that imports it afresh would not have it."""

import operator
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any
from unittest.mock import NonCallableMock

_SETTINGS = (bool, int, float, str, type(None), Enum, FunctionType, NonCallableMock)


class Patches:
    def __init__(self) -> None:
        self._first: list[tuple[ModuleType | type, dict[str, Any]]] = []

    def watch(self, namespaces: list[ModuleType | type]) -> None:
        """The list only grows."""
        self._first += [(each, dict(vars(each))) for each in namespaces[len(self._first) :]]

    def made(self) -> list[tuple[ModuleType | type, str, Any]]:
        """A namespace in which other things changed has set itself up, and will do so again."""
        found = []
        for namespace, first in self._first:
            now = vars(namespace)
            if not all(map(operator.is_, first.values(), now.values())):
                changed = [name for name in first if now.get(name, first[name]) is not first[name]]
                if all(issubclass(type(now[name]), _SETTINGS) for name in changed):
                    found += [(namespace, name, now[name]) for name in changed]
        return found
