"""A quick test that a tensor is exactly as expected, which nearly all are."""

import ctypes
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, reduce
from itertools import pairwise
from math import prod
from operator import iadd
from typing import Any

from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.observe.reading import read
from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.observation import Observation, Snapshot

GLANCED = ("shape", "dtype", "strides", "offset", "contiguous", "bits", "values")
_AT_ONCE = 8192  # values, as Python objects: many more would not stay in the processor's cache


@lru_cache(maxsize=4)
def glance_for(driver: Driver) -> Callable[[Any, Observation], bool]:
    """It covers the `GLANCED` aspects. If it fails or raises, compare them one by one."""
    see = driver.observers
    usual = all(see[aspect] is ASPECTS[aspect].usual[0] for aspect in GLANCED)
    if usual and not driver.target.strides_in_bytes:
        return _glance_as_torch
    shown = [aspect for aspect in GLANCED if see[aspect]]
    return lambda x, expected: all(
        read(driver, aspect, x, expected.dtype) == getattr(expected, aspect) for aspect in shown
    )


def _glance_as_torch(x: Any, expected: Observation) -> bool:
    """The usual observers in one call, since a run spends more time here than anywhere else."""
    shape, dtype, strides, offset, contiguous, bits, values = expected[:7]
    if not (
        x.shape == shape
        and _dtype_name(x.dtype) == dtype
        and x.stride() == strides
        and x.storage_offset() == offset
        and x.is_contiguous() == contiguous
        and (x.is_conj(), x.is_neg()) == bits
    ):
        return False
    if type(values) is not Snapshot:
        return _flat(x, shape) == values
    return has_the_bytes(x, values) or _holds(x, shape, values, 0)


def has_the_bytes(x: Any, expected: Snapshot) -> bool:
    """Whether it is a plain tensor, whose storage holds exactly what is expected."""
    torch = sys.modules.get("torch")
    if not torch or type(x) is not torch.Tensor or not (x.is_cpu or x.is_cuda):
        return False
    from stridecheck.conformance.torch_internals.tensors import is_functional

    if is_functional(x):
        return False
    wanted = bytes(expected.tensor.storage)
    with suppress(RuntimeError):  # a transform's wrapper has no storage to show
        storage = x.untyped_storage()
        if storage.nbytes() == len(wanted) and storage.data_ptr():
            here = storage.cpu()
            return ctypes.string_at(here.data_ptr(), len(wanted)) == wanted
    return False


def _flat(x: Any, shape: Shape) -> list[Any]:
    flat: list[Any] = x.tolist() if shape else [x.tolist()]
    for _ in shape[1:]:
        flat = reduce(iadd, flat, [])
    return flat


def _holds(x: Any, shape: Shape, values: Snapshot, start: int) -> bool:
    """Whether a large tensor holds the values from `start` on. It is read a piece at a time."""
    row = prod(shape[1:])
    if row > _AT_ONCE:
        return all(_holds(x[at], shape[1:], values, start + at * row) for at in range(shape[0]))
    cuts = [*range(0, shape[0], _AT_ONCE // row), shape[0]]
    return all(
        _flat(x[low:high], shape) == values[start + low * row : start + high * row]
        for low, high in pairwise(cuts)
    )


@cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]
