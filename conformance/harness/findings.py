"""From one wrong answer to a finding. It becomes text only when the run is written up."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields
from typing import Any, Generic, NamedTuple, TypeVar

from stridecheck.reports.record import KINDS, Grouped

E = TypeVar("E")  # an example: what a checker checks


class Divergence(NamedTuple):
    """One way in which a subject differs from what was expected."""

    kind: str
    aspect: str  # what was looked at; "error" and "process" are the same for every checker
    expected: Any
    actual: Any
    names: tuple[str, ...] = ()  # the variable; for sharing, the two variables
    call: int = 0  # with `at`, where the heartbeat was
    at: int = 0
    run: int = 0  # of an example that is run more than once
    evidence: Any = None  # what else was seen, for its checker's write-up

    @property
    def severity(self) -> int:
        return -KINDS.index(self.kind)


class Failure(NamedTuple, Generic[E]):
    example: E
    divergence: Divergence


class Identity(NamedTuple):
    """What makes two reduced failures one bug. Baselines go by this, as a cause is too wide."""

    form: Hashable
    kind: str
    symptom: str
    manner: str = ""
    place: tuple[bool, ...] = ()


class Described(NamedTuple):
    weight: int  # less is simpler
    source: str  # as a baseline holds it
    oracle: str  # where what is expected comes from


@dataclass(frozen=True)
class Finding(Grouped, Generic[E]):
    example: E
    divergence: Divergence
    described: Described
    ran_before: tuple[E, ...] = ()  # in its process, if it does not repeat alone
    repeats_after: int = 0  # how many of those make it repeat: all, or none
    minimal: bool = False  # reduction ran to its end

    @property
    def failure(self) -> Failure[E]:
        return Failure(self.example, self.divergence)

    @property
    def size(self) -> tuple[int, int, str]:
        weight, source, _ = self.described
        return weight, len(source), source

    def shared_fields(self) -> dict[str, Any]:
        """Those that its record has too."""
        grouped = {each.name: getattr(self, each.name) for each in fields(Grouped)}
        return grouped | {"oracle": self.described.oracle, "repeats_after": self.repeats_after}


def worst(found: Iterable[Divergence | None]) -> Divergence | None:
    """The first of the worst kind."""
    return max(filter(None, found), key=lambda divergence: divergence.severity, default=None)
