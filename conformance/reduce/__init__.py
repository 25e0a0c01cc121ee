"""Reduce a diverging program until no move makes it simpler."""

from conformance.reduce.search import Check, Failure, Reducer

__all__ = ["Check", "Failure", "Reducer"]
