"""The rules, by family."""

# ruff: noqa: F401  (importing a module declares its rules)
from stridecheck.reference_impl.ops import (
    basics,
    complex_views,
    conversions,
    copies,
    create,
    elements,
    in_place,
    orders,
    pieces,
    printing,
    shapes,
    shorthands,
    windows,
)
from stridecheck.reference_impl.ops.keywords import give_methods_shared_keywords
from stridecheck.reference_impl.ops.ranking import rank_ops

rank_ops()
give_methods_shared_keywords()
