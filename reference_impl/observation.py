"""What a tensor shows at one moment. Oracles and targets are compared in these terms."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.strided import Tensor

LARGE = 1024  # elements, past which a tensor counts as large
_MOST_BYTES = 64  # of storage for each element, past which the values are the smaller copy


class Snapshot(Sequence[Any]):
    """The values of a large tensor. They are kept as bytes, which is often all that is asked."""

    def __init__(self, x: Tensor, layout: Layout) -> None:
        self.tensor = Tensor(x.storage.copy(), layout, x.dtype, x.conj_bit, x.neg_bit)

    @cached_property
    def _values(self) -> list[Any]:
        return self.tensor.elements()

    def __len__(self) -> int:
        return self.tensor.numel()

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __eq__(self, other: object) -> bool:
        return self._values == other


class Observation(NamedTuple):
    """Any aspect is None where it was not read, or where a target cannot show it."""

    shape: Shape
    dtype: str
    strides: Shape
    offset: int
    contiguous: bool
    bits: tuple[bool, bool]  # conjugate, negative
    values: Sequence[Any]  # row-major, with None for an element that is not specified
    storage: Any  # equal just for tensors that share one; an oracle gives its Storage
    memory: Sequence[Any] | None = None  # the whole storage

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, self.strides, self.offset)


def observe(x: Tensor) -> Observation:
    """All but the whole storage, which is seldom wanted."""
    sizes, strides, offset = layout = x.layout
    bits = (x.conj_bit, x.neg_bit)
    count = prod(sizes)
    as_bytes = count > LARGE and x.storage.nbytes() <= _MOST_BYTES * count
    values = Snapshot(x, layout) if as_bytes else x.elements()
    return Observation(
        sizes, x.dtype.name, strides, offset, layout.is_contiguous(), bits, values, x.storage
    )


def observe_memory(x: Tensor) -> Sequence[Any]:
    if (count := x.storage.nbytes() // x.dtype.itemsize) > LARGE:
        return Snapshot(x, Layout.contiguous((count,)))
    return x.through_bits(x.storage.cells(x.dtype))
