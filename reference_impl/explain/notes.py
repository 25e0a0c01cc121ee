"""What there is to say about each step. The terminal and the HTML page both show these."""

from collections.abc import Sequence
from dataclasses import dataclass

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.classes import classify

MOST_SHOWN = 32  # elements or cells


@dataclass(frozen=True)
class Shown:
    """A tensor, as one step leaves it."""

    name: str
    layout: Layout
    dtype: DType
    storage: int  # numbered from 1, in order of appearance
    cells: int  # the length of the storage
    relation: str  # to the step's operand: a view of it, a copy of it, ...
    shares: tuple[str, ...] = ()  # some of the other names that read this storage
    values: tuple[str, ...] | None = None  # row-major, if few and known
    memory: tuple[str, ...] | None = None  # the same for the whole storage

    @property
    def facts(self) -> str:
        sizes, strides, offset = self.layout
        kinds = [kind for kind in classify(self.layout) if kind != "offset"]
        packing = "contiguous"
        if not self.layout.is_contiguous():
            packing = f"not contiguous ({', '.join(kinds)})"
        return f"shape {sizes}, strides {strides}, offset {offset}, {self.dtype.name}, {packing}"

    @property
    def sharing(self) -> str:
        others = f", shared with {', '.join(self.shares)}" if self.shares else ""
        return f"{self.relation}; storage {self.storage}{others}"


@dataclass(frozen=True)
class Fix:
    code: str
    cost: str


@dataclass(frozen=True)
class Note:
    line: int | None
    code: str
    tensors: Sequence[Shown] = ()
    refusal: str | None = None
    remarks: Sequence[str] = ()
    fixes: Sequence[Fix] = ()
    pictured: Sequence[Shown] = ()  # on the page, above `tensors`


def answers_first(notes: Sequence[Note]) -> tuple[list[Note], list[Note]]:
    """The steps that were refused, and the others."""
    return [note for note in notes if note.refusal], [note for note in notes if not note.refusal]


def amount(elements: int, dtype: DType) -> str:
    return f"{elements:,} element{'s' * (elements != 1)} ({_rounded(elements * dtype.itemsize)})"


def in_bytes(size: int) -> str:
    return f"{size:,} bytes ({_rounded(size)})" if size >> 10 else _rounded(size)


def _rounded(size: int) -> str:
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >> power:
            return f"{round(size / 2**power, 1):,g} {unit}"
    return f"{size} byte{'s' * (size != 1)}"
