"""Which calls to check, and how hard."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.registry import FAMILY
from stridecheck.reference_impl.text import unknown
from stridecheck.strategies.calls.trial import CallKey

TORCH = "torch"  # in place of a file: PyTorch's own op samples
DEFAULT_SAMPLES = 3
_ON = " on "


@dataclass(frozen=True)
class CallChoice:
    functions: tuple[str, ...] | None = None
    skipped: tuple[str, ...] = ()
    examples: int | None = None  # drawn combinations for each call
    dtypes: tuple[str, ...] | None = None  # of PyTorch's samples
    samples: int = DEFAULT_SAMPLES  # of those, for each op
    seconds: float | None = None  # for the calls that were recorded of a package

    def among(self, known: Collection[str]) -> list[str]:
        for name in (*(self.functions or ()), *self.skipped):
            if name.startswith(FAMILY):
                raise BadInput("families are for `run`; `check` takes each function by its name")
            if name not in known:
                raise unknown("op", name, known)
        if not (wanted := list(filter(self.allows, known))):
            raise BadInput("--ops and --skip-ops leave nothing to check")
        return wanted

    def allows(self, function: str) -> bool:
        named = self.functions is None or function in self.functions
        return named and function not in self.skipped


class Listing(NamedTuple):
    """Of one function."""

    calls: list[CallKey]
    left_out: str = ""  # what it has no call for, and why


def samples_on(target: str) -> str:
    """The name that reports and baselines have for PyTorch's samples on a target."""
    return TORCH if target == "eager" else f"{TORCH}{_ON}{target}"


def target_in(name: str) -> str | None:
    """The inverse of `samples_on`. None for a file of calls."""
    head, _, target = name.partition(_ON)
    return (target or "eager") if head == TORCH else None
