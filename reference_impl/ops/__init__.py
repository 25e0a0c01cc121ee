"""The rules, by family. Within a family the order is plainest first, and reduction follows it."""

# ruff: noqa: F401, I001  (importing a module declares its rules, in this order)
from reference_impl.ops import create, basics, elements, shapes, orders, pieces, conversions
from reference_impl.ops import windows, complex_views, copies, in_place, printing, shorthands
