"""Rules that write or compute elements."""

# ruff: noqa: F401, I001  (importing a module declares its rules, in this order)
from reference_impl.ops.elements import pointwise, writes, joining, gathering, scattering
from reference_impl.ops.elements import reductions
