"""A layout maps an index to an address: offset + sum(index[d] * strides[d]), in elements."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, TypeVar

T = TypeVar("T")
Shape = tuple[int, ...]

# A search asks the same few questions of the same small layouts again and again.
remembered = lru_cache(maxsize=4096)
_SMALL = 128  # elements


class Layout(NamedTuple):
    sizes: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    @remembered
    def contiguous(cls, sizes: Shape, offset: int = 0) -> "Layout":
        return cls(sizes, contiguous_strides(sizes), offset)

    @property
    def rank(self) -> int:
        return len(self.sizes)

    @property
    def numel(self) -> int:
        return prod(self.sizes)

    @property
    @remembered
    def extent(self) -> int:
        """How many elements a storage needs to hold this layout. An empty one needs none."""
        last = self.offset
        for size, stride in zip(self.sizes, self.strides):
            if size == 0:
                return 0
            last += (size - 1) * stride
        return last + 1

    def addresses(self) -> Sequence[int]:
        """The address of each element, in row-major order."""
        if self.is_contiguous():
            return range(self.offset, self.offset + prod(self.sizes))
        return _walk_small(self) if prod(self.sizes) <= _SMALL else _walk(self)

    def read(self, cells: Sequence[T]) -> list[T]:
        """The cell at each address. A large layout is read along its longest dimension."""
        sizes, strides, offset = self
        count = prod(sizes)
        if self.is_contiguous():
            return list(cells[offset : offset + count])
        if count <= _SMALL:
            return [cells[address] for address in self.addresses()]
        dim, steps = sizes.index(max(sizes)), contiguous_strides(sizes)
        size, stride, step = sizes[dim], strides[dim], steps[dim]
        others = replaced(sizes, dim, 1)
        values = [cells[offset]] * count
        for at, start in zip(_walk(Layout(others, steps)), _walk(self._replace(sizes=others))):
            stop = start + size * stride  # `flip` reads backwards, which can pass cell 0
            row = cells[start : None if stop < 0 else stop : stride or 1]
            values[at : at + size * step : step] = row if stride else [cells[start]] * size
        return values

    @remembered
    def is_contiguous(self) -> bool:
        """Row-major with no gaps. Size-1 dimensions do not count, and empty is contiguous."""
        expected = 1
        for size, stride in zip(self.sizes[::-1], self.strides[::-1]):
            if size != 1 and stride != expected:
                return 0 in self.sizes
            expected *= size
        return True

    @remembered
    def is_dense(self) -> bool:
        """Contiguous in some order of its dimensions: no gaps, and no address used twice."""
        expected = 1
        for stride, size in sorted(zip(self.strides, self.sizes)):
            if size != 1 and stride != expected:
                return 0 in self.sizes
            expected *= size
        return True


def _walk(layout: Layout) -> tuple[int, ...]:
    addresses = [layout.offset]
    for size, stride in zip(layout.sizes, layout.strides):
        if size != 1:
            steps = range(0, size * stride, stride) if stride else [0] * size
            addresses = [address + step for address in addresses for step in steps]
    return tuple(addresses)


_walk_small = remembered(_walk)


@remembered
def contiguous_strides(sizes: Shape) -> Shape:
    """Each stride is the product of the later sizes, where a size of 0 counts as 1."""
    strides = []
    stride = 1
    for size in sizes[::-1]:
        strides.append(stride)
        stride *= size or 1
    return tuple(strides[::-1])


def wrap_dim(dim: int, rank: int) -> int:
    """A negative dimension counts from the end. A 0-d tensor takes 0 and -1."""
    if type(dim) is not int:
        raise TypeError(f"a dimension must be an int, not {type(dim).__name__}")
    count = rank or 1
    if not -count <= dim < count:
        raise IndexError(f"dimension {dim} is outside the range {-count} to {count - 1}")
    return dim % count


def wrap_dims(dims: Sequence[int], rank: int) -> list[int]:
    """Several dimensions, of which none may be named twice."""
    wrapped: list[int] = []
    for dim in dims:
        if (at := wrap_dim(dim, rank)) in wrapped:
            raise RuntimeError(f"dimension {at} is named twice in {tuple(dims)}")
        wrapped.append(at)
    return wrapped


def check_sizes(sizes: Shape) -> Shape:
    """No size is negative, and the number of elements fits in 64 bits."""
    if sizes and min(sizes) < 0:
        raise RuntimeError(f"shape {sizes} has a negative size")
    if prod(sizes) >> 63:
        raise RuntimeError(f"shape {sizes} has more elements than 64 bits can count")
    return sizes


def replaced(values: Shape, dim: int, *new: int) -> Shape:
    """`values` with the one at `dim` replaced by any number of others."""
    return values[:dim] + new + values[dim + 1 :]
