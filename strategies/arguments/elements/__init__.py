"""Arguments for the ops that write or compute elements."""

# ruff: noqa: F401  (importing a module declares its generators)
from stridecheck.strategies.arguments.elements import (
    gathering,
    indexing,
    joining,
    pointwise,
    reductions,
    scattering,
    writes,
)
