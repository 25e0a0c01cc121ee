"""Argument generators, by family."""

# ruff: noqa: F401  (importing a module declares its generators)
from stridecheck.reference_impl.registry import OPS
from stridecheck.strategies.arguments import (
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
from stridecheck.strategies.arguments.table import GENERATORS, WEIGHTS

GRADIENT = "autograd.grad"  # it ends a program, and is not drawn as other steps are
UNMODELLED = (*(op for op in GENERATORS if op not in OPS), GRADIENT)

__all__ = ["GENERATORS", "GRADIENT", "UNMODELLED", "WEIGHTS"]
