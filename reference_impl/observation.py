"""What a tensor shows at one moment. Oracles and targets are compared in these terms."""

from typing import Any, NamedTuple

from reference_impl.layout import Layout, Shape
from reference_impl.strided import Tensor


class Observation(NamedTuple):
    """Any aspect is None where it was not read, or where a target cannot show it."""

    shape: Shape
    dtype: str
    strides: Shape
    offset: int
    contiguous: bool
    bits: tuple[bool, bool]  # conjugate, negative
    values: list[Any]  # row-major, with None for an element that is not specified
    storage: Any  # equal just for tensors that share one; an oracle gives its Storage
    memory: list[Any] | None = None  # the whole storage

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, self.strides, self.offset)


def observe(x: Tensor) -> Observation:
    """All but the whole storage, which is seldom wanted."""
    sizes, strides, offset = layout = x.layout
    bits = (x.conj_bit, x.neg_bit)
    return Observation(
        sizes, x.dtype.name, strides, offset, layout.is_contiguous(), bits, x.elements(), x.storage
    )


def observe_memory(x: Tensor) -> list[Any]:
    return x.through_bits(x.storage.cells(x.dtype))
