"""The engine. docs/architecture.md is its map."""

from typing import TYPE_CHECKING, Any

import stridecheck

if TYPE_CHECKING:
    from stridecheck import Target, Unavailable, assert_conforms, backend_target, subclass_target

__all__ = ["Target", "Unavailable", "assert_conforms", "backend_target", "subclass_target"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(stridecheck, name)
