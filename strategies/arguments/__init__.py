"""Argument generators, by family."""

# ruff: noqa: F401  (importing a module declares its generators)
from strategies.arguments import (
    complex_views,
    conversions,
    copies,
    create,
    elements,
    in_place,
    orders,
    pieces,
    shapes,
    windows,
)
from strategies.arguments.table import GENERATORS, WEIGHTS

__all__ = ["GENERATORS", "WEIGHTS"]
