"""Where a run's tensors go, and a quick way to tell that it has left them alone."""

import ctypes
import mmap
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from math import ceil, prod

import torch
from torch import Tensor
from xxhash import xxh3_128_digest

from stridecheck.conformance.calls.running.cuda_memory import (
    MOST_ON_CUDA,
    CudaFences,
    can_reserve,
    far_on_cuda,
)
from stridecheck.conformance.calls.running.fences import Fences
from stridecheck.conformance.calls.running.memory import far_on_cpu, filler, lay_out
from stridecheck.conformance.calls.running.values import incoming
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.plan import MOST_FAR_SLICES

Layouts = Mapping[str, Arrangement]

GUARD = 1024  # cells after a tensor: a block that a kernel forgot to mask
_MOST_ROOM = 8
_LEAST_COPIES = 8  # of its tensors, that a check holds at once
_MOST_FETCHED = 2**18  # bytes
_BYTES = ctypes.c_char * 2**47


class Supplies:
    """What each run of a call needs again, made once and on its tensors' device."""

    def __init__(self) -> None:
        self._gradients: dict[str, Tensor] = {}
        self._fillers: dict[Hashable, Tensor] = {}

    def incoming(self, name: str, y: Tensor, position: int) -> Tensor:
        key = f"{position} {name}"
        x = self._gradients.get(key)
        if x is None or (x.shape, x.dtype, x.device) != (y.shape, y.dtype, y.device):
            x = self._gradients[key] = incoming(y, position)
        return x

    def filler(self, name: str, values: Tensor) -> Tensor:
        if (key := (name, values.dtype, values.device)) not in self._fillers:
            self._fillers[key] = filler(values)
        return self._fillers[key]


def require_memory(tensors: Iterable[Tensor]) -> None:
    """Running out of it would end the user's process. Raises NotChecked."""
    size = sum(x.nbytes for x in tensors if x.is_cpu)
    if _LEAST_COPIES * size > os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE:
        raise NotChecked(Reason.NO_MEMORY(f"{size / 2**30:,.1f}"))


def room_for(layouts: Layouts) -> float:
    """A wrong kernel may use one tensor's strides for another, so all get as many cells each."""
    spreads = [laid.cells / prod(laid.shape) for laid in layouts.values() if "far" not in laid]
    return min(max(spreads, default=1), _MOST_ROOM)


def cells_for(laid: Arrangement, room: float) -> int:
    return max(laid.cells, ceil(prod(laid.shape) * room)) + GUARD


def lazy_bit(laid: Arrangement) -> str:
    return next((bit for bit in ("conjugate", "negative") if bit in laid), "")


def far_for(x: Tensor) -> Callable[[Sequence[int], Sequence[int], Tensor], Tensor]:
    return far_on_cuda if x.is_cuda else far_on_cpu


def fences_for(devices: Iterable[torch.device]) -> type[Fences]:
    return CudaFences if any(device.type == "cuda" for device in devices) else Fences


def most_far_slices(x: Tensor) -> int:
    """0 if its device has no address space to give."""
    return MOST_FAR_SLICES if x.is_cpu else MOST_ON_CUDA * (x.is_cuda and can_reserve())


def place(
    values: Tensor,
    laid: Arrangement,
    room: float,
    tile: Tensor,
    fence: Callable[[Tensor], None] = lambda _: None,
) -> Tensor:
    """`fence` may move the memory, which is yet to be filled."""
    shape, strides, offset = laid.layout
    if values.shape != shape:
        raise NotChecked(Reason.OTHER_SHAPE())
    if "far" in laid:
        try:
            return far_for(values)(shape, strides, values).copy_(values)
        except (OSError, AttributeError, ImportError):
            raise NotChecked(Reason.FAR_NO_SPACE()) from None
    fence(x := values.new_empty(cells_for(laid, room)).as_strided(shape, strides, offset).detach())
    return lay_out(x, values, tile, lazy_bit(laid))


def fingerprint(x: Tensor) -> Hashable:
    """Of all its storage, and of its place there. None if that is a long way from the CPU."""
    storage = x.untyped_storage()
    if not x.is_cpu and storage.nbytes() > _MOST_FETCHED:
        return None
    storage = storage if x.is_cpu else storage.cpu()  # type: ignore[no-untyped-call]
    memory = memoryview(_BYTES.from_address(storage.data_ptr()))[: storage.nbytes()]
    return xxh3_128_digest(memory), x.data_ptr(), x.shape, x.stride(), x.dtype
