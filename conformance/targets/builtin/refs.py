from operator import attrgetter
from typing import Any

import torch
from torch import _refs
from torch._decomp import decompositions

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.unsupported import or_message
from stridecheck.conformance.torch_internals.dynamo import load_dynamo
from stridecheck.reference_impl.registry import OPS
from stridecheck.strategies.arguments import UNMODELLED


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


# Where torch's one name has several overloads, the reference of that name stands for just one.


def view(x: torch.Tensor, size: Any) -> Any:
    if isinstance(size, torch.dtype):
        raise NotImplementedError("view(dtype) has no reference")
    return _refs.view(x, size)


def split(x: torch.Tensor, sizes: Any, dim: int = 0) -> Any:
    function = decompositions.split if isinstance(sizes, int) else _refs.split_with_sizes
    return function(x, sizes, dim)


def flip(x: torch.Tensor, dims: Any) -> Any:
    return _refs.flip(x, (dims,) if isinstance(dims, int) else dims)


declines = or_message(ValueError, r"\w+: Received a lhs Python scalar to an elementwise binary")

# Storages are made by eager, so that one bug in making them does not hide all the others.
_OPS = {op: _in_python(op) for op in (*OPS, *UNMODELLED) if op not in ("arange", "tensor")}

load_dynamo()
target = Target(
    library=torch,
    description="The Python references and decompositions that compilers trace through",
    ops=_OPS | {"view": view, "split": split, "flip": flip},
    unsupported=declines,
    freedoms=("overlapping-write",),
)
