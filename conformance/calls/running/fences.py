"""Margins round a tensor's memory, which absorb a small overrun and show it. Repro scripts copy
what is here."""

import ctypes
import math
import mmap
import weakref
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from stridecheck.conformance.calls.running.guard_pages import GuardPages
from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.calls.running.strays import Probe, Stray, outside
from stridecheck.conformance.tensors import has_memory, is_strided
from stridecheck.conformance.torch_internals.ops import OpOverload
from stridecheck.conformance.torch_internals.tensors import resizable_part
from stridecheck.conformance.torch_internals.trees import tensors_in

_POISONS: dict[tuple[torch.dtype, int, int], bytes] = {}


def extent_of(x: torch.Tensor) -> int:
    """The cells from its first element to its last."""
    return 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride()))


def poison(dtype: torch.dtype, which: int, number: int) -> bytes:
    """Infinity survives a product with 0. Other poisons go by the tensor's `number`, so that a copy
    from one margin to another shows. An integer may be used as an index."""
    if (key := (dtype, which, n := number % 16)) not in _POISONS:
        floats = [[13.7 + 2.3 * n, -19 - n], [math.inf] * 2, [-77 - 3 * n] * 2][which]
        wholes = [[2 + n % 4, 2 + n // 4], [1, 1], [0, 0]][which]
        whole = {1: torch.uint8, 2: torch.int16, 4: torch.int32}.get(dtype.itemsize, torch.int64)
        is_float = (dtype.is_floating_point or dtype.is_complex) and dtype.itemsize > 1
        x = torch.tensor(
            floats if is_float else wholes, dtype=dtype if is_float else whole, device="cpu"
        )
        _POISONS[key] = ctypes.string_at(x.data_ptr(), x.nbytes)
    return _POISONS[key]


class Block:
    """Memory for a tensor, which is at `start`, and for its margins."""

    def __init__(self, storage: torch.UntypedStorage, start: int) -> None:
        self.storage, self.start, self.address = storage, start, storage.data_ptr()

    def take(self, old: torch.UntypedStorage, size: int) -> None:
        ctypes.memmove(self.address + self.start, old.data_ptr(), size)

    def part(self, size: int) -> torch.UntypedStorage:
        return resizable_part(self.storage, self.start, size)

    def fill(self, side: range, tile: bytes) -> None:
        ctypes.memmove(self.address + side.start, tile * (len(side) // len(tile) + 1), len(side))

    def read(self, side: range) -> bytes:
        return ctypes.string_at(self.address + side.start, len(side))


def new_memory(size: int) -> torch.UntypedStorage:
    """A large block is new from the system, and small pages take longer to get than to fill."""
    if size < 2**25 or not hasattr(mmap, "MADV_HUGEPAGE"):
        return torch.UntypedStorage(size)  # type: ignore[no-untyped-call]
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with suppress(OSError):  # the kernel may have no huge pages
        pages.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()


class Fences:
    """Those of one run. Each is looked at when its memory is freed, or else at the end."""

    LEAST, MOST = 2**14, 2**18  # bytes; between these, a margin is as long as its tensor
    ALIGNED = 64  # bytes, as torch's own memory is

    def __init__(self, probe: Probe = Probe()) -> None:  # noqa: B008
        self.probe = probe
        self.names: list[str] = []  # by number
        self._numbers = weakref.WeakKeyDictionary[torch.UntypedStorage, int]()
        self._looks: list[Any] = []
        self._found: list[tuple[str, int, int, int]] = []  # access, number, cell and extent
        self._pages = GuardPages() if probe.guard else None

    def put_round(self, x: torch.Tensor, name: str, spare: int = 0, is_blank: bool = False) -> None:
        """Move its storage between margins. It gains `spare` bytes, or under a probe loses all that
        follow the tensor."""
        probe, old, number = self.probe, x.untyped_storage(), len(self.names)
        itemsize, offset, extent = x.element_size(), int(x.storage_offset()), extent_of(x)
        is_probed = probe != Probe() and probe.only in (None, number)
        used = (offset + extent) * itemsize if is_probed else old.nbytes()
        size = used + spare * (not is_probed)
        margin = min(max(used, self.LEAST), self.MOST) // 512 * 512  # which keeps any alignment
        block = self.block_for(x, size, margin, name in probe.flush)
        block.take(old, 0 if is_blank else used)
        x.set_(storage := block.part(size), offset, x.shape, x.stride())
        self.names.append(name)
        self._numbers[storage] = number
        start, end = block.start, min(block.start + size + margin, block.storage.nbytes())

        def report(access: str, at: int) -> None:
            self._found.append((access, number, (at - start) // itemsize - offset, extent))

        tile = poison(x.dtype, probe.poison * is_probed, number)
        block.fill(range(start + used, start + size), tile)
        sides = range(max(start - margin, 0), start), range(start + size, end)
        for side in sides:
            block.fill(side, tile)
            if self._pages and x.is_cpu:
                self._pages.shut(block.address, side, partial(report, "reads"))
        self._looks.append(weakref.finalize(storage, self.look, block, sides, tile, report))

    def takes(self, x: torch.Tensor) -> bool:
        return x.is_cpu

    def block_for(self, x: torch.Tensor, size: int, margin: int, is_flush: bool) -> Block:
        guard, step = self.probe.guard, 1 if is_flush else self.ALIGNED
        storage = new_memory(size + 2 * margin + mmap.PAGESIZE * bool(guard))
        edge = storage.data_ptr() + margin + (size + -size % step) * (guard == "after")
        return Block(storage, margin + -edge % mmap.PAGESIZE * bool(guard))

    def rename(self, x: torch.Tensor, name: str) -> None:
        if is_strided(x) and (number := self._numbers.get(x.untyped_storage())) is not None:
            self.names[number] = name

    def close(self) -> list[Stray]:
        """A guard page cannot tell a write from a read, so the writes come first."""
        for look in self._looks:
            look()
        if self._pages:
            self._pages.close()
        return [
            Stray(access, self.names[number], outside(self.names[number], cell, extent))
            for access, number, cell, extent in sorted(self._found, key=lambda f: f[0] == "reads")
        ]

    def look(self, block: Block, sides: Any, tile: bytes, report: Any) -> None:
        """It holds the memory until now. The farthest write on each side is reported."""
        for farthest, side in zip((min, max), sides):
            if self._pages:
                self._pages.open(block.address, side)
            now, was = block.read(side), (tile * (len(side) // len(tile) + 1))[: len(side)]
            if now != was:
                report("writes", farthest(at for at, a, b in zip(side, now, was) if a != b))


class Fencing(Steady):  # type: ignore[no-untyped-call]
    """Fences what a call allocates. A wrong kernel may use one tensor's strides for another, so
    each gets `room` times the cells that it needs."""

    BLANK = (*Steady.UNFILLED, "zeros", "zeros_like", "new_zeros")
    FOR_KERNELS = (*BLANK, "clone")

    def __init__(self, fill: int = 1, fences: Fences | None = None) -> None:
        super().__init__(fill)
        self.fences, self.room = fences, 1.0
        self.fences_all = True  # and not only what is usually made for a kernel

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        y = super().run(op, args, kwargs, plain)
        if not (self.fences and plain and type(y) is torch.Tensor and isinstance(op, OpOverload)):
            return y
        name = op.overloadpacket.__name__
        is_wanted = self.fences_all or name in self.FOR_KERNELS
        is_pinned = kwargs.get("pin_memory") or "pin_memory" in name
        if is_wanted and op.namespace == "aten" and not op.is_view and not is_pinned:
            self._fence_if_new(
                self.fences, y, name, [*filter(is_strided, tensors_in(args, kwargs))]
            )
        return y

    def _fence_if_new(
        self, fences: Fences, y: torch.Tensor, op: str, given: list[torch.Tensor]
    ) -> None:
        """A copy from a device may still be under way."""
        if (
            is_strided(y)
            and y.numel()
            and has_memory(y)
            and all(x.is_cpu == y.is_cpu for x in given)
        ):
            storage = y.untyped_storage()
            if storage.resizable() and all(x.untyped_storage() is not storage for x in given):
                self.fence(fences, y, f"the tensor of shape {tuple(y.shape)} from {op}")

    def fence(self, fences: Fences, y: torch.Tensor, name: str) -> None:
        spare = (int(y.numel() * (self.room - 1)) + 256) * y.element_size() * (self.room > 1)
        if fences.takes(y):
            fences.put_round(y, name, spare)
        elif spare:  # not every device can resize a storage
            old = y.new_empty(0).set_(y.untyped_storage())
            roomy = torch.cat([old, old.new_empty(spare // y.element_size())])
            y.set_(roomy.untyped_storage(), y.storage_offset(), y.shape, y.stride())
