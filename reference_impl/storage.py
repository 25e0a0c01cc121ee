"""A storage is a run of bytes. Tensors of any dtype may look at the same one."""

from collections.abc import Sequence
from operator import eq
from typing import Any

from reference_impl.dtypes import DType, Kind
from reference_impl.errors import NoValues


class Storage:
    """Bytes, of which some may be unknown. An element with an unknown byte reads as None."""

    __slots__ = ("_bytes", "_decoded", "_nbytes", "_unknown")

    def __init__(self, nbytes: int, data: bytes | None) -> None:
        """With no `data`, only the size is tracked."""
        self._nbytes = nbytes
        self._bytes = None if data is None else bytearray(data)
        self._unknown: bytearray | None = None
        self._decoded: dict[DType, Sequence[Any]] = {}

    @classmethod
    def uninitialised(cls, nbytes: int) -> "Storage":
        storage = cls(0, b"")
        storage.grow(nbytes)
        return storage

    def nbytes(self) -> int:
        return self._nbytes

    def data_ptr(self) -> int:
        """A made-up address, far from any other storage's. It is 0 when empty, as in PyTorch."""
        return id(self) << 32 if self._nbytes else 0

    def cells(self, dtype: DType) -> Sequence[Any]:
        """Every element of the storage, read as `dtype`."""
        cells = self._decoded.get(dtype)
        if cells is None:
            if self._bytes is None:
                raise NoValues
            cells = dtype.decode(self._bytes)
            if unknown := self._unknown:
                size = dtype.itemsize
                cells = [
                    None if 1 in unknown[at * size : (at + 1) * size] else cell
                    for at, cell in enumerate(cells)
                ]
            self._decoded[dtype] = cells
        return cells

    def store(self, dtype: DType, addresses: Sequence[int], values: Sequence[Any]) -> None:
        """Write values in order. None leaves unknown bytes; so does NaN, whose bits vary."""
        if self._bytes is None:
            return
        size = dtype.itemsize
        if self._unknown is not None or not all_known(dtype, values):
            unknown = self._unknown = self._unknown or bytearray(self._nbytes)
            lost = [value is None or value != value for value in values]
            for at, is_lost in zip(addresses, lost):
                unknown[at * size : (at + 1) * size] = bytes([is_lost]) * size
            values = [0 if is_lost else value for value, is_lost in zip(values, lost)]
        data, packed = self._bytes, dtype.encode(values)
        for at, start in zip(addresses, range(0, len(packed), size)):
            data[at * size : (at + 1) * size] = packed[start : start + size]
        self._decoded = {}

    def grow(self, nbytes: int) -> None:
        """Lengthen to `nbytes`. The old bytes stay, and the new ones are unknown."""
        extra = nbytes - self._nbytes
        if extra <= 0:
            return
        if self._bytes is not None:
            self._unknown = (self._unknown or bytearray(self._nbytes)) + b"\1" * extra
            self._bytes += bytes(extra)
        self._nbytes = nbytes
        self._decoded = {}

    def forget(self) -> None:
        """Track only the size from now on."""
        self._bytes = None
        self._decoded = {}


def all_known(dtype: DType, values: Sequence[Any]) -> bool:
    """Whether no value is None or NaN."""
    if None in values:
        return False
    return dtype.kind < Kind.FLOAT or all(map(eq, values, values))
