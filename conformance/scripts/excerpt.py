"""The part of a script that a report shows: the example, and how the target is applied to it."""

from collections.abc import Collection
from types import FunctionType
from typing import Any

from stridecheck.conformance.scripts.standalone import Standalone


class Excerpt(Standalone):
    """The user's own code would bury the example, so only its lambdas are written out."""

    def __init__(self, reserved: Collection[str]) -> None:
        super().__init__(None, reserved)

    def text(self, lines: list[str]) -> str:
        imports = sorted(dict.fromkeys(self.imports), key=lambda line: line.startswith("from"))
        parts = ["\n".join(imports), *self.definitions, "\n".join(lines)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _copy(self, name: str, value: FunctionType | type) -> bool:
        wanted = self._is_copied(value.__module__) or value.__name__ == "<lambda>"
        return wanted and super()._copy(name, value)

    def _remade(self, name: str, value: Any) -> str:
        if callable(value):
            return "...  # the target's own; the script has it"
        return super()._remade(name, value)
