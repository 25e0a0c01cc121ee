"""Argument generators, by family."""

from strategies.arguments import elements, views
from strategies.arguments.table import GENERATORS, WEIGHTS

__all__ = ["GENERATORS", "WEIGHTS", "elements", "views"]
