"""The record of a run: what `report.json` holds, and all that any renderer is given."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

# Worst first.
KINDS = (
    *("crash", "hang", "value", "shape", "aliasing"),
    *("stride", "raises", "error-type", "cosmetic"),
)


@dataclass(frozen=True)
class Cause:
    """What a reduced program still needs in order to diverge. Findings are grouped by it."""

    kind: str
    op: str
    symptom: str  # the observation that differs, or the gist of the error
    needs: tuple[str, ...]  # sorted: the body's ops, and what is unusual about their operands

    @property
    def id(self) -> str:
        digest = hashlib.sha256(repr((self.symptom, self.needs)).encode()).hexdigest()
        return f"{self.kind}-{self.op}-{digest[:8]}"

    def covers(self, other: "Cause") -> bool:
        """Whether `other` shows the same symptom and has everything that this cause needs."""
        same_symptom = (self.kind, self.symptom) == (other.kind, other.symptom)
        return same_symptom and set(self.needs) <= set(other.needs)


@dataclass(frozen=True)
class TensorState:
    """One tensor where a program diverged. None is for what the target cannot show."""

    name: str
    shape: tuple[int, ...]
    dtype: str | None
    strides: tuple[int, ...] | None
    offset: int | None
    storage: int | None  # tensors on one side with the same number share a storage
    values: tuple[str, ...] | None  # row-major, as text; "?" is unknown
    memory: tuple[str, ...] | None  # the whole storage, read in this tensor's dtype


@dataclass(frozen=True)
class Finding:
    cause: Cause
    program: dict[str, Any]  # the reduced case, as its JSON file holds it
    source: str  # the same as Python
    script: str  # the repro script
    steps: int  # the length of the reduced body
    subject: str  # what differs, such as "strides of v0"
    expected: str
    actual: str
    variable: str | None = None  # the TensorState that `subject` is about
    expected_tensors: tuple[TensorState, ...] = ()
    actual_tensors: tuple[TensorState, ...] = ()
    count: int = 1  # failing programs with this cause
    # "new" fails the run. "known" is in the baseline. "tolerated" is of a kind that the target is
    # not held to. "flaky" did not repeat in a fresh process. "reference" means that eager
    # PyTorch disagrees with the reference too, so the target is not to blame.
    status: Literal["new", "known", "tolerated", "flaky", "reference"] = "new"
    note: str = ""  # from the baseline
    link: str = ""

    @property
    def id(self) -> str:
        return self.cause.id


@dataclass
class OpTally:
    """Steps of one op. Each is in one of compared, unspecified, unsupported and not_checked."""

    compared: int = 0
    raised: int = 0  # of those compared
    unspecified: int = 0
    unsupported: int = 0
    not_checked: int = 0
    layouts: dict[str, int] = field(default_factory=dict)  # compared steps, by operand class


@dataclass(frozen=True)
class BaselineEntryStatus:
    """What replaying one baseline entry's case showed."""

    id: str
    state: Literal["stands", "fixed", "not checked"]
    note: str = ""


@dataclass
class TargetRun:
    name: str
    description: str = ""
    demo: bool = False  # deliberately wrong, and to be labelled so everywhere
    environment: dict[str, str] = field(default_factory=dict)  # "torch", other libraries, hardware
    programs: int = 0
    seconds: float = 0.0
    ops: dict[str, OpTally] = field(default_factory=dict)
    unobserved: tuple[str, ...] = ()  # what the target cannot show, such as "values"
    missing_ops: tuple[str, ...] = ()  # ops that the target does not offer
    findings: list[Finding] = field(default_factory=list)
    baseline: list[BaselineEntryStatus] = field(default_factory=list)
    seeds: tuple[int, ...] = ()
    shards: tuple[tuple[int, int], ...] = ()  # each (I, N) that ran, I from 1; empty if unsharded

    @property
    def steps(self) -> int:
        """The steps really compared."""
        return sum(tally.compared for tally in self.ops.values())


@dataclass
class Report:
    environment: dict[str, str]  # "stridecheck", "python", "platform", "torch"
    targets: list[TargetRun]
    commands: tuple[str, ...] = ()  # how the runs were started
    partial: bool = False  # interrupted before the search ended
