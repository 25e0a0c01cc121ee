"""What a run is to do, with every default filled in and every name and file looked up."""

import os
import secrets
from dataclasses import dataclass, field

from stridecheck.conformance.harness.triage.baseline import Baseline
from stridecheck.conformance.harness.workers.main_loop import Spec
from stridecheck.reports.record import KINDS
from stridecheck.strategies.calls.choice import CallChoice
from stridecheck.strategies.selection import choose_vocabulary
from stridecheck.strategies.vocabulary import Vocabulary

DEFAULT_EXAMPLES = 2000


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fresh_seed() -> int:
    return secrets.randbelow(10**9)


@dataclass(frozen=True)
class Options:
    examples: int = DEFAULT_EXAMPLES
    time: float | None = None  # in place of `examples`
    seed: int = field(default_factory=fresh_seed)
    vocabulary: Vocabulary = field(default_factory=choose_vocabulary)
    asked_ops: tuple[str, ...] = ()  # named by the user, so a pass must speak for them
    jobs: int = 1
    shard: tuple[int, int] | None = None
    timeout: float | None = None
    imports: tuple[str, ...] = ()
    baseline: Baseline = field(default_factory=Baseline)
    updating: bool = False  # the baseline, from this run
    fail_on: str | None = None  # this kind and worse; by default, what the target promises
    allows_inherited: bool = False
    calls: CallChoice | None = None  # if a target is a file of calls
    recordings: str | None = None  # a Spool's folder, if the targets are packages

    @property
    def for_a_replay(self) -> tuple[str, ...]:
        """The options without which a case may not fail again."""
        given = [("--import", module) for module in self.imports]
        given += [("--timeout", f"{self.timeout:g}")] if self.timeout else []
        given += [("--fail-on", self.fail_on)] if self.fail_on in KINDS else []
        return () if self.recordings else tuple(word for pair in given for word in pair)

    @property
    def excuse(self) -> str:
        """The option that keeps findings from failing the run, if one was given."""
        return (
            "--update-baseline" if self.updating else "--fail-on never" * (self.fail_on == "never")
        )

    def spec(self, target: str) -> Spec:
        return Spec(
            target, self.imports, self.fail_on, self.timeout, bool(self.calls), self.recordings
        )
