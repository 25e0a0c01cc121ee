"""Where a tensor's elements lie in its storage, and which of them a target got wrong."""

from collections.abc import Iterable, Iterator
from math import gcd, prod
from typing import NamedTuple

from stridecheck.reference_impl.layout.core import contiguous_strides
from stridecheck.reports.record import Finding, TensorState

Index = tuple[int, ...]

FACTS = ("shape", "strides", "offset")
_SEARCH_LIMIT = 2000  # steps for one address; only a huge layout that overlaps itself needs more


class Wrong(NamedTuple):
    """A tensor's element, by its row-major position, or a cell of its storage, by its address."""

    tensor: str
    position: int
    in_storage: bool = False


class WrongFact(NamedTuple):
    """A part of a tensor's caption: its "shape", "strides" or "offset", or else its "name"."""

    tensor: str
    fact: str


Mark = Wrong | WrongFact


class GaveUp(Exception):
    """Finding the elements at an address would take too long."""


class Placement:
    """The map between indices and addresses. It never lists the elements, so any size will do.

    Unlike the reference's layouts, a target's may have negative strides or no strides at all.
    """

    def __init__(self, tensor: TensorState) -> None:
        self.shape = tensor.shape
        self.empty = any(size <= 0 for size in self.shape)
        self.known = tensor.strides is not None and len(tensor.strides) == len(self.shape)
        self.strides = (self.known and tensor.strides) or contiguous_strides(self.shape)
        self.offset = (tensor.offset or 0) * self.known
        spans = [(size - 1) * stride for size, stride in zip(self.shape, self.strides)]
        self.first = self.offset + sum(span for span in spans if span < 0)
        self.last = self.offset + sum(span for span in spans if span > 0)
        self._dims = sorted(range(len(spans)), key=lambda dim: -abs(self.strides[dim]))
        later = [self._dims[at + 1 :] for at in range(len(spans))]
        self._reach = [sum(abs(spans[dim]) for dim in dims) for dims in later]
        self._grain = gcd(*(stride for stride, span in zip(self.strides, spans) if span)) or 1

    def address(self, position: int) -> int:
        """The address of the element at a row-major position."""
        address = self.offset
        for size, stride in zip(self.shape[::-1], self.strides[::-1]):
            position, index = divmod(position, max(size, 1))
            address += index * stride
        return address

    def indices_at(self, address: int) -> Iterator[Index]:
        """The index of each element that lies at an address. May raise GaveUp."""
        if self.empty or not self.first <= address <= self.last:
            return
        if (address - self.first) % self._grain:
            return
        index = [0] * len(self.shape)
        steps = iter(range(_SEARCH_LIMIT))

        def search(depth: int, left: int) -> Iterator[Index]:
            if next(steps, None) is None:
                raise GaveUp
            if depth == len(index):
                yield tuple(index)
                return
            dim = self._dims[depth]
            stride, low, high = abs(self.strides[dim]), 0, self.shape[dim] - 1
            if stride:  # the later dimensions must be able to make up the rest
                low, high = (
                    max(0, -((self._reach[depth] - left) // stride)),
                    min(high, left // stride),
                )
            for count in range(low, high + 1):
                index[dim] = self.shape[dim] - 1 - count if self.strides[dim] < 0 else count
                yield from search(depth + 1, left - count * stride)

        yield from search(0, address - self.first)


def wrong_cells(finding: Finding) -> list[Mark]:
    """What differs between the two sides. The tensor at fault always has some mark."""
    expected = {tensor.name: tensor for tensor in finding.expected_tensors}
    found: list[Mark] = []
    for got in finding.actual_tensors:
        if wanted := expected.get(got.name):
            at_fault = got.name == finding.variable
            marks = _in_contents(wanted, got, at_fault and finding.cause.kind == "value")
            if at_fault:
                marks += _in_layout(wanted, got, finding.cause.kind)
            found += marks or [WrongFact(got.name, "name")] * at_fault
    return list(dict.fromkeys(found))


def _in_contents(wanted: TensorState, got: TensorState, has_wrong_values: bool) -> list[Mark]:
    """Under other strides, right values lie in other cells."""
    if (wanted.dtype or got.dtype) != (got.dtype or wanted.dtype):
        return []
    values = _differences(wanted.values, got.values) if wanted.shape == got.shape else []
    alike = (wanted.strides, wanted.offset) == (got.strides, got.offset)
    cells = _differences(wanted.memory, got.memory) if alike or has_wrong_values else []
    return [*(Wrong(got.name, at) for at in values), *(Wrong(got.name, at, True) for at in cells)]


def _in_layout(wanted: TensorState, got: TensorState, kind: str) -> list[Mark]:
    here, there = Placement(got), Placement(wanted)
    positions: Iterable[int] = range(0 if here.empty else min(prod(got.shape), _SEARCH_LIMIT))
    if kind not in ("aliasing", "shape"):
        comparable = here.known and there.known and got.shape == wanted.shape
        positions = (at for at in positions if comparable and here.address(at) != there.address(at))
    facts = (f for f in FACTS if getattr(got, f) not in (None, getattr(wanted, f)))
    return [*(Wrong(got.name, at) for at in positions), *(WrongFact(got.name, f) for f in facts)]


def _differences(wanted: tuple[str, ...] | None, got: tuple[str, ...] | None) -> list[int]:
    if wanted is None or got is None or len(wanted) != len(got):
        return []
    pairs = enumerate(zip(wanted, got))
    return [at for at, (one, other) in pairs if one != other and "?" not in (one, other)]
