"""Pieces of a script's text."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from types import ModuleType

from stridecheck.conformance.scripts.standalone import Standalone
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
