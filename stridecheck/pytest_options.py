"""Our options under pytest. Each has a long name, and the short one unless the project took it."""

import argparse
import os
from collections.abc import Collection, Iterable
from typing import Any

import pytest

PREFIX = "stridecheck-"
FLAG = "check-layouts"


class Spellings:
    def __init__(self, parser: pytest.Parser, args: list[str]) -> None:
        self._parser, self._args = parser, args
        self._added: dict[str, list[str]] = {}

    def add(self, name: str, **details: Any) -> None:
        if name not in self._added:
            self._added[name] = [f"--{name}"] * (not self._is_taken(name)) + [f"--{PREFIX}{name}"]
            group = self._parser.getgroup("stridecheck")
            group.addoption(*self._added[name], dest=PREFIX + name, **details)

    def is_given(self, name: str) -> bool:
        return any(arg.partition("=")[0] in self._added[name] for arg in self._args)

    def _is_taken(self, name: str) -> bool:
        """To find out by parsing would run the project's callbacks."""
        groups = [self._parser._anonymous, *self._parser._groups]
        return any(f"--{name}" in option.names() for group in groups for option in group.options)


def expanded(args: Iterable[object]) -> list[str]:
    """With the lines of each @file in its place. pytest itself reports one that is missing."""
    words = [*map(str, args)]
    reader = argparse.ArgumentParser(fromfile_prefix_chars="@", add_help=False)
    readable = [word for word in words if not word.startswith("@") or os.path.isfile(word[1:])]
    return reader.parse_known_args(readable)[1]


def is_given(args: list[str], name: str) -> bool:
    return any(arg.partition("=")[0] in (f"--{name}", f"--{PREFIX}{name}") for arg in args)


def without_ours(args: list[str], names: Collection[str]) -> list[str]:
    """The arguments, less these options' values, which pytest would at first take for paths."""
    flags = {f"--{prefix}{name}" for name in names for prefix in ("", PREFIX)}
    return [arg for arg, before in zip(args, ["", *args]) if not flags & {arg, before}]
