"""Check each load, store and atomic before it happens.

A pointer carries the number of its tensor in its top bits, which no address uses. So it is known
whose it is after any arithmetic, and within a block pointer or a descriptor.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from stridecheck.conformance.calls.running.fences import extent_of
from stridecheck.conformance.calls.running.launches import STACK, Owner
from stridecheck.conformance.calls.running.strays import Stray, outside
from stridecheck.conformance.calls.state.references import is_users
from stridecheck.conformance.calls.triton.internals import Builder, Handle, interpreter, tl, wrap
from stridecheck.reference_impl.layout.core import Layout
from stridecheck.reports.gaps import NotChecked, Reason

_SHIFT = 50  # bits, which leave room for a wild offset
_WRAPS = [sign * times << 32 for times in range(1, 5) for sign in (1, -1)]


class OutOfBounds(IndexError):
    pass


class Region:
    """What a kernel may touch through a parameter: its whole storage, unless that has an owner."""

    def __init__(self, parameter: str, x: Tensor) -> None:
        storage, size = x.untyped_storage(), x.element_size()
        whole = Owner("", Layout((storage.nbytes() // size,), (1,), 0), size)
        owner = STACK[-1].owners.get(storage, whole)
        has_grown = (
            x.storage_offset() + extent_of(x)
        ) * size > owner.layout.extent * owner.itemsize
        name, layout, self.itemsize = whole if has_grown else owner
        self.name, self.extent = name or parameter, layout.extent - layout.offset
        self.memory = range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
        self.start = storage.data_ptr() + layout.offset * self.itemsize
        steps = sorted(((t, n) for n, t in zip(*layout[:2]) if n > 1 and t), reverse=True)
        reaches = (1 + sum(t * (n - 1) for t, n in steps[at + 1 :]) for at in range(len(steps)))
        overlaps = any(stride < reach for (stride, _), reach in zip(steps, reaches))
        self._steps = [] if overlaps or layout.is_dense() else steps

    def holds(self, addresses: Any) -> Any:
        cells = (addresses - self.start) // self.itemsize
        within = (cells >= 0) & (cells < self.extent)
        for stride, size in self._steps:
            cells = cells - np.minimum(cells // stride, size - 1) * stride
        return within & (cells == 0) if self._steps else within


class _Access(NamedTuple):
    pointers: Any  # as real addresses
    mask: Any  # without the lanes that would leave their storage
    absent: Stray | None  # a read of an empty tensor, which has yet to be reported


class _ReportedIfUsed(Handle):  # type: ignore[misc]
    def __init__(self, loaded: Any, stray: Stray) -> None:
        self._loaded, self._stray, self.dtype, self.attr = loaded, stray, loaded.dtype, loaded.attr

    @property
    def data(self) -> Any:
        _report(self._stray)
        return self._loaded.data


regions: list[Region] = []  # of the kernel that is running


def tagged(parameter: str, x: Tensor) -> int:
    """What to add to the tensor's address."""
    regions.append(Region(parameter, x))
    return len(regions) << _SHIFT


def install() -> None:
    wrap(Builder, "create_masked_load", _load)
    wrap(Builder, "create_masked_store", _store)
    wrap(Builder, "create_atomic_rmw", _update)
    wrap(Builder, "create_atomic_cas", _swap)
    wrap(Builder, "create_ptr_to_int", lambda usual, b, at, to: usual(b, _split(at)[1], to))
    wrap(interpreter.TensorDescHandle, "validate", _validate)


def _load(usual: Any, builder: Any, at: Any, mask: Any, *rest: Any, **more: Any) -> Any:
    """An empty tensor often stands for one that is absent, and the compiler drops a load whose
    value is never used."""
    at, safe, absent = _checked("reads", at, mask)
    loaded = usual(builder, at, safe, *rest, **more)
    if poison := STACK[-1].poison:
        loaded.data = np.where(_lanes(mask, at) != safe.data, poison, loaded.data).astype(
            loaded.data.dtype
        )
    return _ReportedIfUsed(loaded, absent) if absent else loaded


def _store(usual: Any, builder: Any, at: Any, value: Any, mask: Any, *rest: Any) -> Any:
    at, mask, _ = _checked("writes", at, mask)
    return usual(builder, at, value, mask, *rest)


def _update(usual: Any, builder: Any, op: Any, at: Any, value: Any, mask: Any, *rest: Any) -> Any:
    at, mask, _ = _checked("writes", at, mask)
    return usual(builder, op, at, value, mask, *rest)


def _swap(usual: Any, builder: Any, at: Any, old: Any, *rest: Any) -> Any:
    """It has no mask. One that is stopped seems to succeed, or a lock would spin for ever."""
    at, mask, _ = _checked("writes", at, Handle(np.ones(1, bool), tl.int1))
    return usual(builder, at, old, *rest) if mask.data.all() else old


def _validate(usual: Any, descriptor: Any) -> None:
    """Strides must be multiples of 16 bytes. Triton 3.4 asks that of their count of elements."""
    strides, itemsize = descriptor.strides, descriptor.base.get_element_ty().primitive_bitwidth // 8
    if not hasattr(descriptor, "padding"):
        descriptor.strides = [
            *(Handle(s.data * itemsize, s.dtype) for s in strides[:-1]),
            strides[-1],
        ]
    usual(descriptor)
    descriptor.strides = strides


def _split(at: Any) -> tuple[Any, Any]:
    tags = (at.data + np.uint64(1 << _SHIFT - 1)) >> np.uint64(_SHIFT)
    return tags, Handle(at.data - (tags << np.uint64(_SHIFT)), at.dtype)


def _lanes(mask: Any, at: Any) -> Any:
    """Triton 3.4 passes a block pointer's mask bare."""
    return np.broadcast_to(mask.data if isinstance(mask, Handle) else mask, at.data.shape).astype(
        bool
    )


def _checked(access: str, at: Any, mask: Any) -> _Access:
    launches, (tags, at) = STACK[-1], _split(at)
    launches.accesses, absent = launches.accesses + 1, None
    if launches.accesses > launches.most_accesses:
        raise NotChecked(Reason.TOO_MANY_ACCESSES(f"{launches.most_accesses:,}"))
    on = _lanes(mask, at)
    addresses, width = (
        at.data.view(np.int64),
        interpreter._get_np_dtype(at.get_element_ty()).itemsize,
    )
    for tag in set(tags[on].tolist()) if launches.bounds else ():
        if not tag:
            launches.gaps.add(Reason.NO_ORIGIN(_kernel_frame().f_code.co_name))
            continue
        region, lanes = regions[min(tag, len(regions)) - 1], on & (tags == tag)
        ends = addresses[lanes] + np.array([[0], [width - 1]] if width > region.itemsize else [[0]])
        if not (held := region.holds(ends)).all():
            stray = _farthest(access, region, ends[~held])
            if access == "reads" and not region.extent:
                absent = stray
            else:
                _report(stray)
            on &= ~lanes | (
                (addresses >= region.memory.start) & (addresses + width <= region.memory.stop)
            )
    return _Access(at, Handle(on, tl.int1), absent)


def _farthest(access: str, region: Region, addresses: Any) -> Stray:
    """An index has wrapped if some multiple of 2**32 would put it right."""
    cells, frame = (addresses - region.start) // region.itemsize, _kernel_frame()
    cell = int(cells[np.maximum(-cells, cells - region.extent + 1).argmax()])
    units = {1, region.itemsize}
    wrapped = bool(
        np.any([region.holds(addresses + by * unit) for by in _WRAPS for unit in units], 0).all()
    )
    kernel = f"{frame.f_code.co_name} ({frame.f_code.co_filename}:{frame.f_lineno})"
    return Stray(access, region.name, outside(region.name, cell, region.extent), kernel, wrapped)


def _report(stray: Stray) -> None:
    if (strays := STACK[-1].strays) is None:
        raise OutOfBounds(f"{stray}" + ", as a 32-bit index overflows" * stray.wrapped)
    strays += [stray] * (not strays)


def _kernel_frame() -> Any:
    frame: Any = sys._getframe()
    while not is_users(frame) and frame.f_back:
        frame = frame.f_back
    return frame
