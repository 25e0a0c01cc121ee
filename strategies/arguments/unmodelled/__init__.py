"""Arguments for ops that the reference has no rule for. Eager PyTorch says what they give."""

# ruff: noqa: F401  (importing a module declares its generators)
from stridecheck.strategies.arguments.unmodelled import (
    layers,
    lists,
    moving,
    pointwise,
    pooling,
    reductions,
)
