"""Argument generators, by family."""

# ruff: noqa: F401, I001  (importing a module declares its generators, and `copies` reuses others)
from strategies.arguments import create, shapes, orders, pieces, windows, conversions
from strategies.arguments import complex_views, copies, in_place, elements
from strategies.arguments.table import GENERATORS, WEIGHTS

__all__ = ["GENERATORS", "WEIGHTS"]
