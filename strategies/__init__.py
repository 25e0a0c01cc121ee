"""Hypothesis strategies for shapes, layouts and programs. docs/targets.md describes them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stridecheck.strategies.public import layouts, programs, shapes

__all__ = ["layouts", "programs", "shapes"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from stridecheck.strategies import public  # late: a seeded search has no need of Hypothesis

    return getattr(public, name)
