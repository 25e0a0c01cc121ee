"""Argument generators, by family."""

# ruff: noqa: F401  (importing a module declares its generators)
from reference_impl.registry import OPS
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
    unmodelled,
    windows,
)
from strategies.arguments.table import GENERATORS, WEIGHTS

GRADIENT = "autograd.grad"  # it ends a program, and is not drawn as other steps are
UNMODELLED = (*(op for op in GENERATORS if op not in OPS), GRADIENT)

__all__ = ["GENERATORS", "GRADIENT", "UNMODELLED", "WEIGHTS"]
