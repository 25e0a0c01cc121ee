"""What happened at each line of the user's code. Nothing here holds a tensor."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stridecheck.conformance.explain.places import Place, Step
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.explain.rereading import Rereading
from stridecheck.reference_impl.explain.spelling import Spelt
from stridecheck.reference_impl.layout.core import Layout, Shape

_MOST_CAUSES = 4  # for one line


class Operand(NamedTuple):
    """The tensor that could not be viewed."""

    call: Spelt
    layout: Layout
    dtype: DType
    wanted: Shape | Rereading | None  # None if we cannot tell what was asked of it


@dataclass(eq=False)
class Event:
    step: Step
    operand: Operand | None = None  # the first time
    within: str = ""  # the package whose own code took the view
    error: str = ""  # PyTorch's own words for a refusal
    copy: "Event | None" = None  # that a lost write went to
    count: int = 0
    nbytes: int = 0
    blamed: dict[Place, Step] = field(default_factory=dict)
    also: dict[Place, Step] = field(default_factory=dict)  # in the way too

    @property
    def place(self) -> str:
        return str(self.step.place)

    @property
    def causes(self) -> list[str]:
        return [str(place) for place, step in self.blamed.items() if step.op]

    def add(self, steps: list[Step], nbytes: int = 0) -> None:
        """Count it once more. The first of `steps` is its cause."""
        self.count += 1
        self.nbytes += nbytes
        for at, step in enumerate(steps):
            known = self.also if at else self.blamed
            if len(known) < _MOST_CAUSES:
                known.setdefault(step.place, step)


@dataclass
class Log:
    refusals: dict[Place, Event] = field(default_factory=dict)
    copies: dict[Place, Event] = field(default_factory=dict)
    lost_writes: dict[Place, Event] = field(default_factory=dict)
    checks: list[Event] = field(default_factory=list)  # of contiguity, that have failed
    missed_compiled: bool = False
