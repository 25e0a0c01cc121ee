"""Far strides, margins and guard pages on CUDA. Repro scripts copy what is here."""

import ctypes
import importlib
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch

from stridecheck.conformance.calls.running.fences import Block, Fences
from stridecheck.conformance.calls.running.memory import fill
from stridecheck.conformance.calls.running.strays import Stray
from stridecheck.conformance.torch_internals.modes import without_dispatch_modes
from stridecheck.conformance.torch_internals.tensors import storage_at

PAGE = 2**21  # bytes, the least that the driver maps
MOST_ON_CUDA = 256  # far slices, of which each takes a page or two, and a millisecond
_DRIVER = "cuda.bindings.driver"
_TILES: dict[tuple[bytes, torch.device], torch.Tensor] = {}


def can_reserve() -> bool:
    with suppress(ImportError):
        return not torch.version.hip and bool(importlib.import_module(_DRIVER))
    return False


def reserved(device: torch.device, size: int, used: Iterable[range]) -> torch.UntypedStorage:
    """Address space, with zeros at the `used` bytes. Any other page faults. Raises OSError."""
    driver = importlib.import_module(_DRIVER)

    def call(function: Callable[..., Any], *args: Any) -> Any:
        status, *results = function(*args)
        if int(status):
            raise OSError(f"{function.__name__}: {status.name}")
        return results[0] if results else None

    kind, access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
    kind.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    kind.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    kind.location.id = device.index
    access.location = kind.location
    access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    runs: list[list[int]] = []  # of pages, from one address to another
    for low, high in sorted((r.start - r.start % PAGE, r.stop + -r.stop % PAGE) for r in used):
        if not runs or low > runs[-1][1]:
            runs.append([low, high])
        runs[-1][1] = max(runs[-1][1], high)
    size += -size % PAGE
    with ExitStack() as undo:
        start = int(call(driver.cuMemAddressReserve, size, 0, 0, 0))
        undo.callback(driver.cuMemAddressFree, start, size)
        storage: torch.UntypedStorage = storage_at(start, device, size)
        for low, high in runs:
            handle = call(driver.cuMemCreate, high - low, kind, 0)
            undo.callback(driver.cuMemRelease, handle)
            call(driver.cuMemMap, start + low, high - low, 0, handle, 0)
            undo.callback(driver.cuMemUnmap, start + low, high - low)
            call(driver.cuMemSetAccess, start + low, high - low, [access], 1)
        for low, high in runs:
            bytes_of(storage)[low:high].zero_()
        weakref.finalize(storage, release, device, undo.pop_all()).atexit = False
    return storage


def release(device: torch.device, undo: ExitStack) -> None:
    with undo, suppress(RuntimeError):  # a kernel may still be at work there, or have faulted
        torch.cuda.synchronize(device)


def bytes_of(storage: torch.UntypedStorage) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def far_on_cuda(shape: Sequence[int], strides: Sequence[int], like: torch.Tensor) -> torch.Tensor:
    """There is memory at each slice, where its index would wrap to, and where a packed one ends."""
    before, size, dim = 2**31, like.element_size(), strides.index(max(strides))
    count = torch.Size(shape).numel()
    slices = [
        range(at * strides[dim], at * strides[dim] + count // shape[dim])
        for at in range(shape[dim])
    ]
    wrapped = [
        range(max(r.start, before) - 2**32, r.stop - 2**32) for r in slices if r.stop > before
    ]
    used = [
        range((before + r.start) * size, (before + r.stop + 2**12) * size)
        for r in (*slices, *wrapped, range(count))
    ]
    space = reserved(like.device, end := max(r.stop for r in used), used)
    return like.new_empty(0).set_(space[before * size : end], 0, shape, strides)


class CudaBlock(Block):
    def take(self, old: torch.UntypedStorage, size: int) -> None:
        if size:
            bytes_of(self.storage)[self.start : self.start + size].copy_(bytes_of(old)[:size])

    def part(self, size: int) -> torch.UntypedStorage:
        """Reserved memory has no allocator to resize it."""
        if self.storage.resizable():
            return super().part(size)
        return self.storage[self.start : self.start + size]  # type: ignore[no-any-return]

    def fill(self, side: range, tile: bytes) -> None:
        if side and (key := (tile, self.storage.device)) not in _TILES:
            _TILES[key] = torch.tensor([*tile], dtype=torch.uint8, device=key[1]).repeat(2**12)
        if side:
            fill(bytes_of(self.storage)[side.start : side.stop], _TILES[key])

    def read(self, side: range) -> bytes:
        with without_dispatch_modes():
            copy = bytes_of(self.storage)[side.start : side.stop].cpu()
        return ctypes.string_at(copy.data_ptr(), len(side))


class CudaFences(Fences):
    """A guard page cannot be opened again, so only the tensors that a probe names get one."""

    def __init__(self, *probe: Any) -> None:
        super().__init__(*probe)
        self._freed: list[Any] = []

    def takes(self, x: torch.Tensor) -> bool:
        return x.is_cpu or (x.is_cuda and not torch.cuda.is_current_stream_capturing())

    def block_for(self, x: torch.Tensor, size: int, margin: int, is_flush: bool) -> Block:
        if x.is_cpu:
            return super().block_for(x, size, margin, is_flush)
        self._look_at_the_freed()
        if not self.probe.guard or self.probe.only not in (None, len(self.names)):
            memory = x.new_empty(size + 2 * margin, dtype=torch.uint8)
            return CudaBlock(memory.untyped_storage(), margin)
        room = size if is_flush else size + -size % 256  # as cudaMalloc aligns
        used = range(PAGE, PAGE + room + -room % PAGE)
        pages = reserved(x.device, used.stop + PAGE, [used])[used.start : used.stop]
        return CudaBlock(pages, (len(used) - room) * (self.probe.guard == "after"))

    def look(self, block: Block, *rest: Any) -> None:
        """A tensor may be freed while a kernel on another stream is at work on it."""
        if isinstance(block, CudaBlock):
            self._freed.append((block, *rest))
        else:
            super().look(block, *rest)

    def close(self) -> list[Stray]:
        super().close()
        self._look_at_the_freed()
        return super().close()

    def _look_at_the_freed(self) -> None:
        freed, self._freed = self._freed, []
        for device in {block.storage.device for block, *_ in freed}:
            torch.cuda.synchronize(device)
        for each in freed:
            super().look(*each)
