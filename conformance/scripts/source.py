"""Pieces of a script's text."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from types import ModuleType

from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.conformance.scripts.syntax import imported_by
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.conformance.targets.target import Target
from stridecheck.reference_impl.program.printer import INDENT


def folders_of(modules: list[ModuleType], folders: tuple[str, ...]) -> list[str]:
    """Those of the user's folders that the script imports from."""
    needed = set()
    for module in modules:
        if file := vars(module).get("__file__"):
            depth = module.__name__.count(".") + (Path(file).stem == "__init__")
            needed.add(Path(file).parents[depth])
    return list(dict.fromkeys(folders)) if needed & set(map(Path, folders)) else []


def comment(text: str) -> str:
    return "# " + text.encode("unicode_escape").decode()


def indented(lines: Iterable[str]) -> list[str]:
    return [indent(line, INDENT) for line in lines]


def in_context(target: Target, standalone: Standalone, lines: list[str]) -> list[str]:
    if context := target.context:
        return [f"with {standalone.call(context, 'context')}:", *indented(lines)]
    return lines


def adapter_of(loaded: Loaded) -> ModuleType | None:
    """The home, where it needs stridecheck and is not the library itself."""
    if loaded.home is loaded.target.library:
        return None
    holds_target = any(
        value is Target or type(value) is Target for value in vars(loaded.home).values()
    )
    return loaded.home if holds_target or "stridecheck" in imported_by(loaded.home) else None
