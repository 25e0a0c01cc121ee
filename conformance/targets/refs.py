from operator import attrgetter

import torch
import torch._dynamo  # the references import it on first use, which is slow
from torch import _refs
from torch._decomp import decompositions

from conformance.target import Function, Target
from reference_impl.registry import OPS


def _in_python(op: str) -> Function | None:
    """Each op is called directly, so none can fall back to its C++ kernel unnoticed."""
    for home in (_refs, decompositions):
        try:
            function: Function = attrgetter(op)(home)
        except AttributeError:
            continue
        if callable(function):
            return function
    return None


target = Target(
    library=torch,
    description="The Python references and decompositions that compilers trace through",
    # Inputs are made by eager, so that one bug in making them does not hide all the others.
    ops={
        op.name: _in_python(op.name) for op in OPS.values() if op.name not in ("arange", "tensor")
    },
    freedoms=("overlapping-write",),
)
