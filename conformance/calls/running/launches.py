"""What a run asks of Triton's interpreter, and what it learns from it."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor, UntypedStorage

from stridecheck.conformance.calls.running.strays import Stray
from stridecheck.reference_impl.layout.core import Layout
from stridecheck.reports.gaps import Gap


class Owner(NamedTuple):
    """The tensor whose elements are all that a kernel may touch of a storage."""

    name: str  # or "" if the kernel's parameter says more
    layout: Layout
    itemsize: int


@dataclass
class Launches:
    """They apply within a `with`. Repro scripts use this class."""

    config: int = 0  # which of its configurations an autotuned kernel takes
    bounds: bool = True
    strays: list[Stray] | None = None  # with None, the first one raises an error
    most_accesses: float = inf
    poison: int = 0  # what a load gets where it is stopped
    accesses: int = 0
    configs: int = 1  # the most that a kernel has had
    chosen: dict[str, str] = field(default_factory=dict)  # each autotuned kernel's, in words
    gaps: set[Gap] = field(default_factory=set)
    owners: WeakKeyDictionary[UntypedStorage, Owner] = field(default_factory=WeakKeyDictionary)

    def own(self, name: str, x: Tensor) -> None:
        layout = Layout(tuple(x.shape), x.stride(), int(x.storage_offset()))
        self.owners[x.untyped_storage()] = Owner(name, layout, x.element_size())

    def __enter__(self) -> "Launches":
        STACK.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        STACK.pop()


STACK = [Launches(bounds=False)]  # the first is for kernels that run outside any check
