"""Faults of eager PyTorch that comparing layouts cannot show, and that the reference leaves
unspecified. Each function returns what must hold, and what does. Repro scripts copy them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch


class Probe(NamedTuple):
    op: str
    kind: str
    run: Callable[[], tuple[Any, Any]]


PROBES: dict[str, Probe] = {}


def probe(op: str, kind: str) -> Callable[[Callable[[], tuple[Any, Any]]], Any]:
    def register(run: Callable[[], tuple[Any, Any]]) -> Any:
        PROBES[run.__name__] = Probe(op, kind, run)
        return run

    return register


def is_valid(make: Callable[[], torch.Tensor]) -> Any:
    """True if the tensor is refused, or has no negative size or stride and lies in its storage."""
    try:
        x = make()
    except (RuntimeError, IndexError, ValueError):
        return True
    cells = x.untyped_storage().nbytes() // x.element_size()
    last = x.storage_offset() + sum((n - 1) * stride for n, stride in zip(x.shape, x.stride()))
    if min((*x.shape, *x.stride(), 0)) == 0 and (0 in x.shape or last < cells):
        return True
    return f"shape {tuple(x.shape)}, strides {x.stride()}, in a storage of {cells} elements"


@probe("expand", "shape")
def negative_size_beside_a_zero() -> tuple[Any, Any]:
    """whether a negative size beside a 0 gives a valid tensor or an error"""
    return True, is_valid(lambda: torch.arange(0).expand(-2, 0))


@probe("resize_", "shape")
def resize_to_negative_sizes() -> tuple[Any, Any]:
    """whether resizing to a negative size gives a valid tensor or an error"""
    return True, is_valid(lambda: torch.arange(2).resize_(-2, 0))


@probe("resize_", "stride")
def resize_to_the_same_shape() -> tuple[Any, Any]:
    """whether an expanded tensor that is resized to contiguous stays within its storage"""
    x = torch.arange(1).expand(2, 3)
    return True, is_valid(lambda: x.resize_(2, 3, memory_format=torch.contiguous_format))


@probe("set_", "stride")
def set_to_the_same_shape() -> tuple[Any, Any]:
    """whether set_ to the same shape at a later offset stays within its storage"""
    x = torch.arange(4)
    return True, is_valid(lambda: x.set_(x.untyped_storage(), 3, (4,), (1,)))


@probe("__getitem__", "shape")
def slice_with_a_huge_step() -> tuple[Any, Any]:
    """the first element alone, as a slice with a huge step"""
    return [0], torch.arange(6)[:: 2**63 - 1].tolist()


@probe("squeeze", "value")
def squeeze_a_conjugate_in_place() -> tuple[Any, Any]:
    """a tensor's values, after a conjugated view of it is squeezed in place"""
    z = torch.tensor([1j, 2j, 3j, 4j])
    z[::2, None].conj().squeeze_(1)
    return [1j, 2j, 3j, 4j], z.tolist()


@probe("copy_", "value")
def copy_a_negated_float_to_half() -> tuple[Any, Any]:
    """a lazily negated float32, copied into a float16"""
    x = torch.tensor([1j]).conj().imag
    return [-1.0], torch.zeros(1, dtype=torch.float16).copy_(x).tolist()


@probe("sum", "value")
def reduce_into_the_operand() -> tuple[Any, Any]:
    """the result of sum, when out is its operand too; an error would also do"""
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    try:
        torch.sum(x, 0, out=x)
    except RuntimeError:
        return "an error", "an error"
    return [4.0, 6.0], x.tolist()
