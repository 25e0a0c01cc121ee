"""Rules that write or compute elements."""

# ruff: noqa: F401  (importing a module declares its rules)
from stridecheck.reference_impl.ops.elements import (
    gathering,
    joining,
    pointwise,
    reductions,
    scattering,
    writes,
)
