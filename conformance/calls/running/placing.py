"""Where a run's tensors go, and a quick way to tell that it has left them alone."""

import ctypes
import mmap
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from math import ceil, prod

from torch import Tensor
from xxhash import xxh3_128_digest

from stridecheck.conformance.calls.running.memory import filler, lay_out, lay_out_far
from stridecheck.conformance.calls.running.values import incoming
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.arrangement import Arrangement

Layouts = Mapping[str, Arrangement]

GUARD = 1024  # cells after a tensor: a block that a kernel forgot to mask
_MOST_ROOM = 8
_LEAST_COPIES = 8  # of its tensors, that a check holds at once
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
            return lay_out_far(values, strides)
        except (OSError, AttributeError):
            raise NotChecked(Reason.FAR_NO_SPACE()) from None
    fence(x := values.new_empty(cells_for(laid, room)).as_strided(shape, strides, offset).detach())
    return lay_out(x, values, tile, lazy_bit(laid))


def fingerprint(x: Tensor) -> Hashable:
    """Of all its storage, on the CPU, and of its place there."""
    storage = x.untyped_storage()
    memory = memoryview(_BYTES.from_address(storage.data_ptr()))[: storage.nbytes()]
    return xxh3_128_digest(memory), x.data_ptr(), x.shape, x.stride(), x.dtype
