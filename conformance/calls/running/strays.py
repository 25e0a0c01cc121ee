"""Accesses outside a tensor, as plain data: the runner's process never imports torch."""

from collections.abc import Collection
from typing import NamedTuple


class Stray(NamedTuple):
    """An access outside a tensor."""

    access: str  # "reads" or "writes"
    name: str
    place: str  # how far outside, in words
    kernel: str = ""  # with its file and line, if it is interpreted
    wrapped: bool = False  # the index would have been right in 64 bits

    def __str__(self) -> str:
        return f"{self.kernel or 'it'} {self.access} {self.place}"


def outside(name: str, cell: int, extent: int) -> str:
    """`cell` is counted from the tensor's first element."""
    if 0 <= cell < extent:
        return f"between the elements of {name}, {cell:,} after the first"
    count, side = (-cell, "before the start") if cell < 0 else (cell - extent + 1, "past the end")
    return f"{count:,} element{'s' * (count > 1)} {side} of {name}"


class Probe(NamedTuple):
    """How a run's margins differ from the usual."""

    poison: int = 0
    only: int | None = None  # the one tensor that gets that poison, by its number
    guard: str = ""  # "before" or "after": the side on which a tensor adjoins a guard page
    flush: Collection[str] = ()  # the tensors that give up their alignment to do so
