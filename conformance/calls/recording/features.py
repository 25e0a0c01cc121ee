"""What sets a call apart from others of its function, and how well it can show a layout."""

from collections.abc import Hashable, Iterator, Mapping
from enum import Enum
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from stridecheck.conformance.calls.recording.selection import OPTION
from stridecheck.conformance.calls.running.values import repeats

_FEW = 4  # a larger number is taken for a size or a seed
_LONGEST_WORD = 24
_MOST_READ = 4096  # elements
_MOST_LEAVES = 32
_QUICK = 8 * 2**20  # bytes


def features_of(leaves: Mapping[str, Any], tensors: list[Tensor], owner: Any) -> frozenset[str]:
    """`owner` is the module or other object that is called."""
    found = {f"size {max(x.numel() for x in tensors).bit_length() // 4}"}
    found.add(f"{OPTION}grad {torch.is_grad_enabled()}")
    for name, leaf in list(leaves.items())[:_MOST_LEAVES]:
        found.update(
            _of_tensor(name, leaf) if isinstance(leaf, Tensor) else [_of_other(name, leaf)]
        )
    settings = getattr(owner, "__dict__", {}) if not isinstance(owner, type) else {}
    found.update(
        _of_other(f"self.{name}", value)
        for name, value in settings.items()
        if _is_option(value) and not name.startswith("_")
    )
    return frozenset(found)


def merit_of(tensors: list[Tensor]) -> tuple[int, ...]:
    """Most layouts need two dimensions, and unequal sizes and values. Then small is quick."""
    long = [[size for size in x.shape if size > 1] for x in tensors]
    best = max(long, key=len)
    return (
        min(len(best), 2),
        sum(x.nbytes for x in tensors) <= _QUICK,
        sum(len(sizes) > 1 for sizes in long),
        not any(
            x.is_cpu and x.numel() <= _MOST_READ and repeats(x.detach()) for x in tensors[:_FEW]
        ),
        any(x.requires_grad for x in tensors),
        max(best, default=0) > 2,
        len(set(best)) > 1,
        -sum(x.numel() for x in tensors),
    )


def outline_of(leaf: Any) -> Hashable:
    """Quick to take, and alike for calls that have the same features."""
    if issubclass(type(leaf), Tensor):
        shapeless = is_lazy(leaf) or leaf.is_nested
        return None if shapeless else (*map(str, leaf.shape), leaf.dtype, leaf.requires_grad)
    return (leaf,) if _is_option(leaf) else id(type(leaf))


def _of_tensor(name: str, x: Tensor) -> Iterator[str]:
    yield f"{OPTION}{name} {x.dtype} {x.device.type}"
    yield f"{name} requires grad {x.requires_grad}"
    if not (is_lazy(x) or x.is_nested):
        yield f"{name} dimensions {[min(size, 2) for size in x.shape]}"


def _of_other(name: str, value: Any) -> str:
    return f"{OPTION}{name}={value!r}" if _is_option(value) else f"{name} {type(value).__name__}"


def _is_option(value: Any) -> bool:
    kind = type(value)
    if kind is str:
        return len(value) <= _LONGEST_WORD
    if kind is int:
        return bool(abs(value) <= _FEW)
    if kind is tuple:
        return len(value) <= _FEW and all(map(_is_option, value))
    return value is None or kind in (bool, torch.dtype) or issubclass(kind, Enum)
