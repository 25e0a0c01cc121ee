"""Importing this gives the CPU build of torch a "cuda" device. See stand_in.cpp.

It has the driver's calls for address space too, and the kernel of real.py. `torch.cuda` is torch's
own Python, on top of ours in place of its C.
"""

import contextlib
import ctypes
import mmap
import os
import types

import numpy
import torch
from cuda.bindings import driver

PAGE = 2**21
device = ctypes.CDLL(os.environ["STAND_IN"])
generator = torch.Generator()
device.install(ctypes.c_void_p(generator._cdata))
fault = (ctypes.c_char * 200).in_dll(device, "fault")
is_known = ctypes.c_bool.in_dll(device, "fault_is_known")
capacity, allocated, launches, waits, bytes_moved = (
    ctypes.c_long.in_dll(device, name)
    for name in ("capacity", "allocated", "launches", "waits", "bytes_moved")
)


def _wait(*_):
    waits.value += 1
    is_known.value = bool(fault.value)
    if is_known:
        raise RuntimeError(f"CUDA error: {fault.value.decode()}")


def _start():
    torch.cuda.default_generators = (generator,)


def _count():
    return len(os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(","))


vars(torch._C).update(_cuda_init=_start, _cuda_getDeviceCount=_count, _cuda_getDevice=lambda: 0)
torch._C._cuda_hasPrimaryContext = lambda _: bool(allocated.value or launches.value)
vars(torch.cuda).update(
    _cudart=True,
    _queued_calls=[],
    is_available=lambda: True,
    device_count=_count,
    synchronize=_wait,
    device=lambda _: contextlib.nullcontext(),
    empty_cache=lambda: None,
    is_bf16_supported=lambda *_, **__: True,
    is_current_stream_capturing=lambda: False,
    get_device_name=lambda *_: "stand-in",
    memory_reserved=lambda index: allocated.value * (index == 0),
    mem_get_info=lambda *_: (capacity.value - allocated.value, capacity.value),
)
torch.cuda.random.device_count = lambda: 1

# The driver. Its types are NVIDIA's own, and each call checks what the real one requires.

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_ANONYMOUS, _FIXED = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x4000, 0x10
reserved, mapped, usable, handles = {}, {}, {}, {}  # sizes, by address or by number


def _map(at, size, access, flags):
    size, none = ctypes.c_size_t(size), ctypes.c_size_t(0)
    return _libc.mmap(ctypes.c_void_p(at), size, access, _ANONYMOUS | flags, -1, none)


def _call(function):
    def call(*args):
        if is_known:
            return driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS, None
        result = function(*args)
        if isinstance(result, driver.CUresult):
            return result, None
        return driver.CUresult.CUDA_SUCCESS, *[result] * (result is not None)

    setattr(driver, function.__name__, call)


@_call
def cuMemAddressReserve(size, alignment, address, flags):
    assert size % PAGE == 0
    start = _map(0, size + PAGE, 0, 0)
    reserved[start := start + -start % PAGE] = size
    return driver.CUdeviceptr(start)


@_call
def cuMemCreate(size, kind, flags):
    assert (size % PAGE, type(kind)) == (0, driver.CUmemAllocationProp)
    if allocated.value + size > capacity.value:
        return driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY
    handles[number := max(handles, default=0) + 1] = size
    return driver.CUmemGenericAllocationHandle(number)


@_call
def cuMemMap(at, size, offset, handle, flags):
    assert (at % PAGE, offset, size) == (0, 0, handles[int(handle)])
    assert any(start <= at and at + size <= start + n for start, n in reserved.items())
    assert all(at + size <= start or start + n <= at for start, n in mapped.items())
    mapped[at] = size
    allocated.value += size


@_call
def cuMemSetAccess(at, size, descriptions, count):
    assert mapped[at] == size
    assert [type(each) for each in descriptions] == [driver.CUmemAccessDesc] * count
    usable[_map(at, size, mmap.PROT_READ | mmap.PROT_WRITE, _FIXED)] = size


@_call
def cuMemRelease(handle):
    del handles[int(handle)]


@_call
def cuMemUnmap(at, size):
    assert mapped.pop(at) == size
    usable.pop(at, None)
    allocated.value -= size
    _map(at, size, 0, _FIXED)


@_call
def cuMemAddressFree(at, size):
    assert reserved.pop(int(at)) == size
    assert not any(int(at) <= start < int(at) + size for start in mapped)
    _libc.munmap(ctypes.c_void_p(int(at)), ctypes.c_size_t(size))


def _is_unmapped(address):
    within = (
        any(at <= address < at + n for at, n in spans.items()) for spans in (reserved, usable)
    )
    return next(within) and not next(within)


def _double(rows, x, out, s0, s1, n, wide, hint, mask_load, mask_store, block):
    """Address by address."""
    if is_known:
        _wait()
    size, whole = x.element_size(), numpy.int64 if wide else numpy.int32
    at = numpy.arange(block).astype(whole)
    for row in numpy.arange(rows).astype(whole).reshape(-1, 1):
        start = x.data_ptr() + size * int((row * s0)[0])
        sources = [start + size * int(cell) for cell in (at * s1)[: n if mask_load else block]]
        if hint and s1 == 1 and start % 16:
            fault.value = b"misaligned address"
        first = out.data_ptr() + size * int((row * n)[0])
        count = n if mask_store else block
        if any(map(_is_unmapped, (sources[0], sources[-1], first, first + size * count - 1))):
            fault.value = b"an illegal memory access was encountered"
        if fault.value:
            return
        loaded = b"".join(ctypes.string_at(source, size) for source in sources)
        with torch._C._DisableTorchDispatch():
            values = torch.frombuffer(bytearray(loaded.ljust(size * block, b"\0")), dtype=x.dtype)
            doubled = values * 2
        ctypes.memmove(first, doubled.data_ptr(), size * count)


class _Kernel:
    def __getitem__(self, grid):
        return types.MethodType(_double, *grid)


double = _Kernel()
