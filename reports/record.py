"""The record of a run: what `report.json` holds, and all that any renderer is given."""

import hashlib
import re
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from itertools import pairwise
from typing import Any, Literal, get_args

from stridecheck.reports.gaps import Gap

# Worst first.
KINDS = (
    *("crash", "hang", "value", "shape", "aliasing"),
    *("stride", "raises", "error-type", "cosmetic"),
)

# `wording.STATUS_MEANINGS` says what each means.
Status = Literal[
    "new",
    "reference",
    "eager too",
    "unconfirmed",
    "not repeated",
    "known",
    "inherited",
    "tolerated",
    "flaky",
]
STATUSES: tuple[Status, ...] = get_args(Status)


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
        return "-".join([self.kind, *[self.op] * self.names_op, digest[:8]])

    @property
    def names_op(self) -> bool:
        """Whether the cause needs this very op. If not, `op` is only that of one example."""
        return self.op in self.needs or f"at {self.op}" in self.needs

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
class Variant:
    """A narrower cause that was folded into a finding. Kept so that folding can be done again."""

    cause: Cause
    status: Status
    count: int


@dataclass(frozen=True, order=True)
class Sighting:
    """One way to meet a function's bug."""

    rarity: int  # of the layouts in real use; 0 for packed tensors
    arguments: tuple[str, ...]
    fault: str


@dataclass(frozen=True)
class Grouped(ABC):
    """Failures with one cause. A finding is this, both in the engine and in the record."""

    cause: Cause
    _: KW_ONLY
    count: int = 1  # failing programs with this cause
    status: Status = "new"
    note: str = ""  # from the baseline
    link: str = ""
    also_on: str = ""  # the layer below the target, if it fails in just the same way
    ops: tuple[str, ...] = ()  # those at which it was seen to fail, besides its cause's own
    variants: tuple[Variant, ...] = ()  # set by folding; `count` includes theirs

    @property
    @abstractmethod
    def size(self) -> tuple[int, int, str]:
        """Of its example: the steps of the body, the length of the source, and the source."""

    @property
    def id(self) -> str:
        return self.cause.id

    @property
    def key(self) -> tuple[Cause, Status, str]:
        """Failures with the same key are one finding."""
        return self.cause, self.status, self.also_on

    @property
    def fails(self) -> bool:
        return not self.is_excused and self.status not in ("tolerated", "flaky")

    @property
    def is_excused(self) -> bool:
        return self.status in ("known", "inherited")

    @property
    def every_op(self) -> set[str]:
        return {self.cause.op, *self.ops, *(variant.cause.op for variant in self.variants)}

    @property
    def rarity(self) -> int:
        return 0

    @property
    def rank(self) -> tuple[bool, bool, int, int, int, int, str]:
        """First those that fail the run, the target's own, the likeliest, and the worst kind."""
        kind, status = KINDS.index(self.cause.kind), STATUSES.index(self.status)
        return not self.fails, bool(self.also_on), self.rarity, kind, status, self.size[0], self.id


@dataclass(frozen=True)
class Finding(Grouped):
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
    oracle: str = "reference"  # where `expected` comes from
    repeats_after: int = 0  # how many earlier programs, held in its case, make it repeat
    extent: str = ""  # how much differs
    needs: str = ""  # the size, rank, values or calls without which it did not show
    mend: str = ""  # what was observed of the cause, and any fix that follows from that
    replay: str = ""  # the command that shows it again, if that is not `replay` of its case
    test: str = ""  # that made the call
    fault: str = ""  # what is wrong, for a title
    applied: str = ""  # `source`, with what runs it on the target
    bug: str = ""  # of a call: its function and cause, whichever argument shows it
    sightings: tuple[Sighting, ...] = ()  # of that bug, the likeliest first

    @property
    def rarity(self) -> int:
        return self.sightings[0].rarity if self.sightings else 0

    @property
    def size(self) -> tuple[int, int, str]:
        return self.steps, len(self.source), self.source


@dataclass
class OpTally:
    """Steps of one op. Each is in one of compared, unspecified, unsupported and not_checked."""

    compared: int = 0
    raised: int = 0  # of those compared
    unspecified: int = 0
    unsupported: int = 0
    not_checked: int = 0
    layouts: dict[str, int] = field(default_factory=dict)  # compared steps, by operand class
    unread: int = 0  # of those compared, the steps whose results' values could not be read
    untriaged: int = 0  # failing programs in which it may be at fault, and that are in no finding

    @property
    def checked(self) -> int:
        """The steps that say something of what the op gives."""
        return self.compared - self.raised - self.unread


@dataclass(frozen=True)
class BaselineEntryStatus:
    """What replaying one baseline entry's case showed."""

    id: str
    state: Literal["stands", "changed", "fixed", "not checked"]
    note: str = ""


@dataclass(frozen=True)
class Part:
    """One run that went into a merged one."""

    seeds: tuple[int, ...]
    shard: tuple[int, int] | None
    digest: str = ""  # of an unsharded run's tallies: one seed can serve different searches


@dataclass
class TargetRun:
    name: str
    description: str = ""
    demo: bool = False  # deliberately wrong, and to be labelled so everywhere
    environment: dict[str, str] = field(default_factory=dict)  # "torch", other libraries, hardware
    programs: int = 0
    unreduced: int = 0  # failing programs that a timed search had no time to put under a finding
    seconds: float = 0.0
    ops: dict[str, OpTally] = field(default_factory=dict)
    unobserved: tuple[str, ...] = ()  # what the target cannot show, such as "values"
    missing_ops: tuple[str, ...] = ()  # ops that the target does not offer
    asked_ops: tuple[str, ...] = ()  # the ops that --ops named
    timed: bool = False
    empty_shard: bool = False  # the search had no programs left for it
    compared_programs: int = 0  # of `programs`, those with a step that was compared
    untriaged: int = 0  # of `unreduced`, those of a kind that the target is held to
    tensors: int = 0  # looked at
    unread: dict[str, int] = field(default_factory=dict)  # of those, by the aspect not read
    unsupported: dict[str, int] = field(default_factory=dict)  # how often each reason was given
    findings: list[Finding] = field(default_factory=list)
    baseline: list[BaselineEntryStatus] = field(default_factory=list)
    seeds: tuple[int, ...] = ()
    shards: tuple[tuple[int, int], ...] = ()  # each (I, N) that ran, I from 1; empty if unsharded
    parts: tuple[Part, ...] = ()  # set by merging
    # If the target is a file of calls: how many. A program or a step is then one trial of a call,
    # and one that raised, or is unsupported, was refused.
    calls: int | None = None
    gaps: tuple[Gap, ...] = ()  # what else was not checked
    replay_options: tuple[str, ...] = ()  # such as --import, which a replay needs too

    @property
    def steps(self) -> int:
        """The steps really compared."""
        return sum(tally.compared for tally in self.ops.values())

    @property
    def unchecked(self) -> list[Gap]:
        """Each of these prevents a pass."""
        return [gap for gap in self.gaps if gap.scope == "required"]

    @property
    def versions(self) -> dict[str, str]:
        """The part of the environment that is libraries' versions, as opposed to hardware."""
        return {key: text for key, text in self.environment.items() if re.match(r"v?\d+\.\d", text)}

    @property
    def missing_shards(self) -> list[str]:
        """Each search's gaps, such as "2, 5-8 of 8 (seed 1)"."""
        ran: dict[tuple[tuple[int, ...], int], set[int]] = {}
        for part in self.parts or [Part(self.seeds, shard) for shard in self.shards]:
            if part.shard:
                ran.setdefault((part.seeds, part.shard[1]), set()).add(part.shard[0])
        return [
            f"{_gaps(indices, total)} of {total}" + "".join(f" (seed {seed})" for seed in seeds)
            for (seeds, total), indices in sorted(ran.items())
            if len(indices) < total
        ]


@dataclass
class Report:
    environment: dict[str, str]  # "stridecheck", "python", "platform", "torch"
    targets: list[TargetRun]
    commands: tuple[str, ...] = ()  # how the runs were started
    partial: bool = False  # interrupted, or stopped by an error, before the search ended
    superseded: bool = False  # it passed, but a later run began in its folder; so it is partial
    excuse: Literal["", "--update-baseline", "--fail-on never"] = ""  # why findings did not fail it


def _gaps(present: set[int], total: int) -> str:
    edges = [0, *sorted(present), total + 1]
    gaps = [(low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1]
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in gaps)
