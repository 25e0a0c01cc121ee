"""The tensor and its observers. Every other method is a rule in `ops`, attached by `registry`."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import NoValues
from stridecheck.reference_impl.layout import Layout, Shape, wrap_dim
from stridecheck.reference_impl.limits import may_hold
from stridecheck.reference_impl.storage import Storage


class Tensor:
    """A way to read a storage: a layout, a dtype, and bits that conjugate or negate on reading."""

    __slots__ = ("conj_bit", "dtype", "is_view", "layout", "neg_bit", "storage")

    def __init__(
        self,
        storage: Storage,
        layout: Layout,
        dtype: DType,
        conj_bit: bool = False,
        neg_bit: bool = False,
        is_view: bool = False,
    ) -> None:
        self.storage = storage
        self.layout = layout
        self.dtype = dtype
        self.conj_bit = conj_bit
        self.neg_bit = neg_bit
        self.is_view = is_view  # whether it remembers a base tensor, which only `detach_` minds

    def with_layout(self, layout: Layout) -> "Tensor":
        """Another view of the same storage."""
        return Tensor(self.storage, layout, self.dtype, self.conj_bit, self.neg_bit, True)

    def elements(self) -> list[Any]:
        """The values in row-major order, with None for any that is unknown."""
        if not may_hold(prod(self.layout.sizes)):
            raise NoValues
        values = self.layout.read(self.storage.cells(self.dtype))
        return self.through_bits(values) if self.conj_bit or self.neg_bit else values

    def through_bits(self, values: Sequence[Any]) -> list[Any]:
        """Turn stored values into the values shown, or back: each bit is its own inverse."""
        if self.conj_bit:
            values = [None if value is None else value.conjugate() for value in values]
        if self.neg_bit:
            values = [None if value is None else -value for value in values]
        return list(values)

    @property
    def shape(self) -> Shape:
        return self.layout.sizes

    @property
    def ndim(self) -> int:
        return len(self.layout.sizes)

    def size(self, dim: int | None = None) -> Any:
        return _all_or_one(self.layout.sizes, dim)

    def stride(self, dim: int | None = None) -> Any:
        return _all_or_one(self.layout.strides, dim)

    def storage_offset(self) -> int:
        return self.layout.offset

    def dim(self) -> int:
        return len(self.layout.sizes)

    def numel(self) -> int:
        return prod(self.layout.sizes)

    def element_size(self) -> int:
        return self.dtype.itemsize

    def is_conj(self) -> bool:
        return self.conj_bit

    def is_neg(self) -> bool:
        return self.neg_bit

    def untyped_storage(self) -> Storage:
        return self.storage

    def data_ptr(self) -> int:
        if self.numel() == 0:
            return 0
        return self.storage.data_ptr() + self.layout.offset * self.dtype.itemsize

    def tolist(self) -> Any:
        nested = self.elements()
        for dim in range(self.ndim - 1, -1, -1):
            size, rows = self.shape[dim], prod(self.shape[:dim])
            nested = [nested[row * size : (row + 1) * size] for row in range(rows)]
        return nested[0]

    def item(self) -> Any:
        if self.numel() != 1:
            raise RuntimeError(f"a tensor of {self.numel()} elements is not one number")
        return self.elements()[0]

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return iter([self[row] for row in range(len(self))])

    def __hash__(self) -> int:
        return id(self)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, index: Any) -> "Tensor": ...


def _all_or_one(values: Shape, dim: int | None) -> Any:
    if dim is None:
        return values
    if not values:
        raise IndexError(f"a 0-d tensor has no dimension {dim}")
    return values[wrap_dim(dim, len(values))]
