"""A storage is a run of bytes. Tensors of any dtype may look at the same one."""

from collections.abc import Sequence
from operator import eq
from typing import Any

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import NoValues

_WORDS: dict[int, Any] = {1: "B", 2: "H", 4: "I", 8: "Q"}


class Storage:
    """Bytes, of which some may be unknown. An element with an unknown byte reads as None."""

    __slots__ = ("_bytes", "_decoded", "_nbytes", "_unknown")

    def __init__(self, nbytes: int, data: bytes | bytearray | None) -> None:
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

    @classmethod
    def holding(cls, dtype: DType, values: Sequence[Any]) -> "Storage":
        """The values are all known, and are as `dtype` holds them."""
        storage = cls(len(values) * dtype.itemsize, dtype.encode(values))
        storage._decoded[dtype] = values
        return storage

    def copy(self) -> "Storage":
        """Another storage with the same contents."""
        other = Storage(self._nbytes, self._bytes)
        other._unknown = self._unknown and self._unknown.copy()
        other._decoded = self._decoded.copy()
        return other

    def __bytes__(self) -> bytes:
        """An unknown byte reads as anything."""
        if self._bytes is None:
            raise NoValues
        return bytes(self._bytes)

    def is_written(self) -> bool:
        """Whether every byte is known."""
        return self._bytes is not None and not (self._unknown and 1 in self._unknown)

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
            if self._unknown and 1 in self._unknown:
                size = dtype.itemsize
                by_element = zip(*[self._unknown[byte::size] for byte in range(size)])
                cells = [None if 1 in lost else cell for cell, lost in zip(cells, by_element)]
            self._decoded[dtype] = cells
        return cells

    def store(self, dtype: DType, addresses: Sequence[int], values: Sequence[Any]) -> None:
        """Write values in order. None leaves unknown bytes; so does NaN, whose bits vary."""
        if self._bytes is None:
            return
        size = dtype.itemsize
        if not all_known(values):
            lost = [value is None or value != value for value in values]
            values = [0 if is_lost else value for value, is_lost in zip(values, lost)]
            self._unknown = self._unknown or bytearray(self._nbytes)
            flags = b"".join([bytes([is_lost]) * size for is_lost in lost])
            _scatter(self._unknown, size, addresses, flags)
        elif self._unknown:
            _scatter(self._unknown, size, addresses, bytes(len(values) * size))
        _scatter(self._bytes, size, addresses, dtype.encode(values))
        self._decoded = {}

    def load(self, data: bytes) -> None:
        """Replace all the bytes."""
        self._nbytes, self._bytes, self._unknown = len(data), bytearray(data), None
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


def _scatter(data: bytearray, size: int, addresses: Sequence[int], packed: bytes) -> None:
    """Put each `size` bytes of `packed` at its address."""
    if type(addresses) is range and addresses.step == 1 and len(addresses) * size == len(packed):
        data[addresses.start * size : addresses.stop * size] = packed
    elif size in _WORDS and len(data) % size == 0:
        with memoryview(data).cast(_WORDS[size]) as cells:
            for at, word in zip(addresses, memoryview(packed).cast(_WORDS[size])):
                cells[at] = word
    else:
        for at, start in zip(addresses, range(0, len(packed), size)):
            data[at * size : (at + 1) * size] = packed[start : start + size]


def all_known(values: Sequence[Any]) -> bool:
    """Whether no value is None or NaN."""
    try:
        total = sum(values)  # which is much quicker than looking at each
    except TypeError:
        return False
    return total == total or all(map(eq, values, values))
