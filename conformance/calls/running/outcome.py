"""What one run of a call gave, by the place where each part was found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from stridecheck.conformance.calls.running.launches import Launches
from stridecheck.conformance.calls.running.strays import Stray
from stridecheck.conformance.calls.running.watch import Watch

ASPECTS = {
    "result": "{}",
    "write": "{}",
    "gradient": "the gradient of {}",
    "second": "the second-order gradient of {}",
}


class Place(NamedTuple):
    aspect: str  # one of ASPECTS
    name: str

    def __str__(self) -> str:
        return ASPECTS[self.aspect].format(self.name)


@dataclass
class Outcome:
    watch: Watch  # with what it saw
    launches: Launches  # likewise
    parts: dict[Place, Any] = field(default_factory=dict)  # as `snapshot` gives them
    error: BaseException | None = None
    inputs: dict[str, Tensor] = field(default_factory=dict)  # the values that it was given
    written: set[str] = field(default_factory=set)
    unversioned: set[str] = field(default_factory=set)  # those of them that autograd cannot know of
    stored: dict[str, tuple[str, str]] = field(default_factory=dict)  # new tensors' roots and paths
    returned: set[str] = field(default_factory=set)  # the arguments that are results too
    trampled: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)  # before and after
    strays: list[Stray] = field(default_factory=list)
    differentiable: list[str] = field(default_factory=list)  # the results that took a gradient
    tensors: set[str] = field(default_factory=set)  # the results that are tensors
    has_own_rules: bool = False  # in the last backward pass, and not before
