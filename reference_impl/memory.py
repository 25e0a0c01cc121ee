"""How rules make and overwrite elements.

Values are passed as a function, so that nothing is computed for a tensor that is past the limits
or tracked by its layout alone. They are in row-major order, and already of the tensor's dtype.
"""

from collections.abc import Callable, Sequence
from typing import Any

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import NoValues, Unspecified, Why
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.limits import may_hold
from stridecheck.reference_impl.storage import Storage, all_known
from stridecheck.reference_impl.strided import Tensor

Values = Callable[[], Sequence[Any]]


def allocate(layout: Layout, dtype: DType, compute: Values | None) -> Tensor:
    """A tensor in new storage. With no `compute`, it is uninitialised."""
    extent = layout.extent
    nbytes = extent * dtype.itemsize
    try:
        if not may_hold(extent):
            raise NoValues
        values = None if compute is None else compute()
    except NoValues:
        return Tensor(Storage(nbytes, None), layout, dtype)
    if values is not None and len(values) == extent and layout.is_dense():
        if not layout.is_contiguous():
            values = _in_memory_order(layout, values)
        if all_known(values):
            return Tensor(Storage.holding(dtype, values), layout, dtype)
        addresses: Sequence[int] = range(extent)
    else:
        addresses = layout.addresses()
    storage = Storage.uninitialised(nbytes)
    if values is not None:
        storage.store(dtype, addresses, values)
    return Tensor(storage, layout, dtype)


def _in_memory_order(dense: Layout, values: Sequence[Any]) -> list[Any]:
    dims = sorted(zip(dense.strides, dense.sizes, Layout.contiguous(dense.sizes).strides))
    _, sizes, steps = zip(*reversed(dims))
    return Layout(sizes, steps).read(values)


def overwrite(tensor: Tensor, compute: Values) -> None:
    """Write every element of a tensor. The caller has dealt with overlap."""
    try:
        if not may_hold(tensor.numel()):
            raise NoValues
        values = tensor.through_bits(compute())
    except NoValues:
        tensor.storage.forget()
    else:
        tensor.storage.store(tensor.dtype, tensor.layout.addresses(), values)


def reserve(storage: Storage, extent: int, dtype: DType) -> None:
    """Grow a storage until it holds `extent` elements."""
    if not may_hold(extent):
        storage.forget()
    storage.grow(extent * dtype.itemsize)


def known_elements(tensor: Tensor) -> list[Any]:
    """The elements, for a rule that computes with them. Rules that only move them need not ask."""
    values = tensor.elements()
    if not all_known(values):
        raise Unspecified(Why.UNKNOWN_VALUE)
    return values
