"""Rules that write or compute elements."""

# The order of these imports is the order of the ops within each family.
from reference_impl.ops.elements import pointwise, writes  # isort: skip

__all__ = ["pointwise", "writes"]
