"""Arguments for the ops that write or compute elements."""

from strategies.arguments.elements import indexing, pointwise, writes

__all__ = ["indexing", "pointwise", "writes"]
