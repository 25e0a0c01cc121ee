"""Pieces of a script's text."""

from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from types import ModuleType

from stridecheck.conformance.scripts.checkout import Checkout
from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.conformance.scripts.syntax import imported_by
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.conformance.targets.target import Target
from stridecheck.reference_impl.program.printer import INDENT


def checkout_of(standalone: Standalone, loaded: Loaded) -> Checkout:
    """The user's project, if the script imports from that."""
    files = (vars(module).get("__file__") or "" for module in standalone.imported)
    return Checkout(f for f in files if any(map(Path(f).is_relative_to, loaded.folders)))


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
