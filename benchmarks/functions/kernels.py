"""What a hand-written kernel has to work with: an address, and whatever strides it is given."""

import ctypes
from math import prod

import torch


def cells(x, count=None, start=0):
    """The memory from a tensor's first element on, with no strides and no lazy bit."""
    size = x.element_size()
    array = ctypes.c_char * ((x.numel() if count is None else count) * size)
    buffer = array.from_address(x.data_ptr() + start * size)
    buffer.owner = x  # or a temporary would be freed
    return torch.frombuffer(buffer, dtype=x.dtype)


def as_packed(x):
    return cells(x).view(x.shape)


def with_strides(x, strides):
    extent = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, strides))
    return cells(x, extent).as_strided(x.shape, strides)


def row(x, index, bits=64):
    """One row of a matrix, whose offset is worked out in so many bits."""
    start = (index * x.stride(0) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    extent = (x.shape[1] - 1) * x.stride(1) + 1
    found = cells(x, extent, start)[:: x.stride(1)] if x.stride(1) else cells(x, 1, start)
    return found.expand(x.shape[1]) * (-1 if x.is_neg() else 1)


def plain(x):
    """What a careful wrapper hands to a kernel that takes its arguments to be packed."""
    return x.resolve_conj().resolve_neg().contiguous()


def randn(*shape, **options):
    return torch.randn(shape, **options)


def learnt(*shape):
    return torch.randn(shape, requires_grad=True)


def steps(*shape):
    return torch.arange(prod(shape), dtype=torch.float32).view(shape)
