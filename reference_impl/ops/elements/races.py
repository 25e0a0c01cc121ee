"""Whether a write gives the same result in every order of its elements.

Each element reads its sources and then writes. If every element writes the same value whether it
reads memory before or after the others have written, then no order can show.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout.overlap import may_repeat
from stridecheck.reference_impl.strided import Tensor


class Race:
    """A write of `values` to `addresses` of `x`'s storage that has yet to happen."""

    def __init__(self, x: Tensor, addresses: Sequence[int], values: Sequence[Any]) -> None:
        written: dict[int, Any] = {}
        for at, value in zip(addresses, x.through_bits(values)):
            if not _same(written.setdefault(at, value), value):
                raise Unspecified(Why.WRITE_ORDER)
        before = x.storage.cells(x.dtype)
        self._x = x
        self._changes = {at: new for at, new in written.items() if not _same(new, before[at])}

    def read_late(self, source: Tensor, owners: Sequence[int]) -> list[Any]:
        """What each element would read from `source` if it came last. Element i writes to
        `owners[i]`, and never sees its own write."""
        values = source.elements()
        if source.storage is not self._x.storage:
            return values
        writers = Counter(owners)
        for position, (own, at) in enumerate(zip(owners, source.layout.addresses())):
            for cell in self._cells_under(source, at):
                if cell in self._changes and (cell != own or writers[own] > 1):
                    if source.dtype is not self._x.dtype:  # it might even read half of a write
                        raise Unspecified(Why.WRITE_ORDER)
                    [values[position]] = source.through_bits([self._changes[cell]])
        return values

    def check_steady(self, source: Tensor, owners: Sequence[int]) -> None:
        """No element may find that another has changed what it reads from `source`."""
        if not all(map(_same, self.read_late(source, owners), source.elements())):
            raise Unspecified(Why.WRITE_ORDER)

    def check_untouched(self, source: Tensor) -> None:
        """For a source of which any element may be read at any time."""
        self.check_steady(source, [-1] * source.numel())

    def _cells_under(self, source: Tensor, at: int) -> range:
        size, cell_size = source.dtype.itemsize, self._x.dtype.itemsize
        return range(at * size // cell_size, ((at + 1) * size - 1) // cell_size + 1)


def check_any_order(
    x: Tensor, values: Sequence[Any], sources: Sequence[Tensor], compute: Callable[..., list[Any]]
) -> None:
    """For `values` computed from `sources`, which have `x`'s shape, and about to be put in `x`."""
    if not may_repeat(x.layout) and all(_is_harmless(source, x) for source in sources):
        return
    addresses = x.layout.addresses()
    race = Race(x, addresses, values)
    readings = []
    for source in sources:
        early, late = source.elements(), race.read_late(source, addresses)
        readings.append([early] if all(map(_same, early, late)) else [early, late])
    for columns in list(product(*readings))[1:]:
        try:
            steady = all(map(_same, compute(*columns), values))
        except (RuntimeError, Unspecified):
            steady = False
        if not steady:
            raise Unspecified(Why.WRITE_ORDER)


def _is_harmless(source: Tensor, x: Tensor) -> bool:
    return source.storage is not x.storage or (source.layout, source.dtype) == (x.layout, x.dtype)


def _same(one: Any, other: Any) -> bool:
    """Equal, down to the sign of a zero."""
    return one is other or (one == other and (type(one) is int or repr(one) == repr(other)))
