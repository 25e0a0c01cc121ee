"""The rules, by family. Within a family the order is plainest first, and reduction follows it."""

from reference_impl.ops import create, elements, views

__all__ = ["create", "elements", "views"]
