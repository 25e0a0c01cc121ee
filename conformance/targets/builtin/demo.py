"""Deliberately wrong targets. Each is eager PyTorch, but for one common false belief."""

from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.reference_impl.text import unknown


def view_needs_contiguous(x: Tensor, *size: Any, **keywords: Any) -> Tensor:
    result: Tensor = x.view(*size, **keywords)
    if result.dtype == x.dtype and not x.is_contiguous():
        raise RuntimeError("view needs a contiguous tensor")
    return result


def reshape_always_contiguous(x: Tensor, *shape: Any, **keywords: Any) -> Tensor:
    return x.contiguous().reshape(*shape, **keywords)


def transpose_never_contiguous(x: Tensor, dim0: int, dim1: int) -> Tensor:
    result = x.transpose(dim0, dim1)
    if x.dim() > 1 and (dim0 - dim1) % x.dim():
        result.is_contiguous = lambda *_, **__: False  # type: ignore[method-assign]
    return result


def transpose_is_view(x: Tensor, dim0: int, dim1: int) -> Tensor:
    right = x.transpose(dim0, dim1)
    return x.view(right.shape) if x.is_contiguous() and not right.is_contiguous() else right


def expand_is_repeat(x: Tensor, *size: Any, **keywords: Any) -> Tensor:
    right = x.expand(*size, **keywords)
    return right.contiguous() if right.numel() > x.numel() else right


def clone_is_contiguous(x: Tensor, memory_format: Any = torch.contiguous_format) -> Tensor:
    return x.clone(memory_format=memory_format)


def transpose_with_runtime_errors(x: Tensor, dim0: int, dim1: int) -> Tensor:
    try:
        return x.transpose(dim0, dim1)
    except IndexError as error:
        raise RuntimeError(error) from None


def getitem_with_runtime_errors(x: Tensor, index: Any) -> Tensor:
    try:
        return x[index]
    except (IndexError, ValueError) as error:
        raise RuntimeError(error) from None


BELIEFS: dict[str, tuple[str, dict[str, Function]]] = {
    "view-needs-contiguous": ("view needs a contiguous tensor", {"view": view_needs_contiguous}),
    "reshape-always-contiguous": (
        "reshape copies whatever is not contiguous",
        {"reshape": reshape_always_contiguous},
    ),
    "transpose-never-contiguous": (
        "a transpose is never contiguous",
        {"transpose": transpose_never_contiguous},
    ),
    "transpose-is-view": (
        "transpose is view with two sizes swapped",
        {"transpose": transpose_is_view},
    ),
    "expand-is-repeat": ("expand is repeat", {"expand": expand_is_repeat}),
    "clone-is-contiguous": ("clone returns a contiguous tensor", {"clone": clone_is_contiguous}),
    "always-runtime-error": (
        "every refusal is a RuntimeError",
        {"transpose": transpose_with_runtime_errors, "getitem": getitem_with_runtime_errors},
    ),
}


def target(name: str) -> Target:
    if name not in BELIEFS:
        raise unknown("demo", name, BELIEFS)
    belief, ops = BELIEFS[name]
    description = f"Deliberately wrong: believes that {belief}"
    return Target(library=torch, description=description, ops=ops, not_promised=(), demo=True)
