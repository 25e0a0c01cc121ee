"""What both checkers need of a tensor."""

import re
from collections.abc import Callable
from contextlib import suppress

import torch

from stridecheck.reference_impl.layout import Layout


def packed(x: torch.Tensor) -> torch.Tensor:
    """Only for reading, so it may be the caller's own memory."""
    return x.detach().resolve_conj().resolve_neg().contiguous()


def drawn(
    draw: Callable[..., torch.Tensor], x: torch.Tensor, dtype: torch.dtype, source: torch.Generator
) -> torch.Tensor:
    """A number for each element, the same on any device. Drawing is slow, so they repeat after a
    prime count."""
    count, period = x.numel(), 65537
    tile = draw(min(count, period), generator=source, dtype=dtype, device="cpu").to(x.device)
    return (tile.repeat(count // period + 1)[:count] if count > period else tile).view(x.shape)


def is_label(dtype: torch.dtype) -> bool:
    """Whether it only says what some bits stand for. torch cannot even copy some of those."""
    return bool(re.search("bits|_x2|int[1-7]$", str(dtype)))


def as_integers(x: torch.Tensor) -> torch.Tensor:
    """A view, if its dtype is a label."""
    if x.element_size() > 2 or not is_label(x.dtype) or not is_strided(x):
        return x
    return x.view(torch.uint8 if x.element_size() == 1 else torch.int16)


def whole_layout(x: torch.Tensor) -> Layout:
    return Layout(tuple(x.shape), x.stride(), int(x.storage_offset()))


def is_strided(x: torch.Tensor) -> bool:
    return x.layout == torch.strided and not (x.is_nested or x.is_quantized or x.is_meta)


def same(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Exactly, and with NaN equal to NaN."""
    if one is other:
        return True
    if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
        return False
    one, other = widened(one), widened(other)
    if torch.equal(one, other):
        return True
    has_nan = (one.is_floating_point() or one.is_complex()) and bool(one.sum().isnan())
    return has_nan and not differing(one, other).any()


def widened(x: torch.Tensor) -> torch.Tensor:
    """torch has few kernels for floats of one byte, or for pairs of halves."""
    if x.is_complex() and x.element_size() < 8:
        return x.to(torch.complex64)
    return x.float() if x.is_floating_point() and x.element_size() == 1 else x


def differing(one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
    one, other = widened(one), widened(other)
    return (one != other) & ((one == one) | (other == other))


def has_memory(x: torch.Tensor) -> bool:
    """A fake or lazy tensor has none, and a wrapper's is that of the tensors which it holds."""
    with suppress(RuntimeError, ValueError):
        storage = x.untyped_storage()
        return storage.device.type != "meta" and bool(storage.data_ptr() or not storage.nbytes())
    return False
