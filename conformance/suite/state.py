"""What the suite's tests share within one process."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import hypothesis
import msgspec
import pytest

from stridecheck.conformance.harness.search import Runner
from stridecheck.conformance.harness.settings.project_file import DEFAULT_OUT
from stridecheck.conformance.harness.settings.schema import Settings, given_values, settings_from
from stridecheck.conformance.harness.triage.baseline import Addition, Baseline, load_baseline
from stridecheck.conformance.programs.spec import TargetSpec, set_eager_apart, targets_in
from stridecheck.reference_impl.program import Program
from stridecheck.reports.codec import decode, encode
from stridecheck.reports.record import TargetRun

EXAMPLES_PER_OP = 20
_UNSET = 100  # Hypothesis's own `max_examples`


@dataclass
class State:
    settings: Settings
    baseline: Baseline
    reuses: bool = True  # whether the cases that failed before are tried first
    _runners: dict[str, Runner[Program]] = field(default_factory=dict)

    @classmethod
    def asked_for(cls, given: dict[str, Any], updating: bool, rerun: bool) -> "State":
        """A project's saved budget is for `run`, where it counts all programs, not each op's.

        A seed fixes all that is tried, unless this is a `rerun` of what failed."""
        profile = hypothesis.settings()
        usual = EXAMPLES_PER_OP if profile.max_examples == _UNSET else profile.max_examples
        values = given_values(given, unsaved=["examples", "time"])
        values = {"examples": usual, **({"seed": 0} if profile.derandomize else {}), **values}
        settings = settings_from(values | {"jobs": 1})
        baseline = load_baseline(settings.baseline, updating)
        return cls(settings, baseline, rerun or "seed" not in values)

    def sent(self) -> str:
        """For an xdist worker, which may have neither the settings' file nor the baseline's."""
        return json.dumps([msgspec.to_builtins(self.settings), encode(self.baseline), self.reuses])

    @classmethod
    def received(cls, text: str) -> "State":
        values, baseline, reuses = json.loads(text)
        return cls(settings_from(values), decode(Baseline, baseline, "xdist"), reuses)

    @cached_property
    def targets(self) -> dict[str, TargetSpec]:
        return {spec.name: spec for spec in targets_in(self.settings)}

    @property
    def folder(self) -> str:
        """Failures are saved even without --out, since their replay commands need the cases."""
        return self.settings.out or DEFAULT_OUT

    def runner(self, name: str) -> Runner[Program]:
        if name not in self._runners:
            set_eager_apart([*self.targets.values()])
            self._runners[name] = Runner(self.targets[name], self.baseline)
        return self._runners[name]

    def close(self) -> None:
        for runner in self._runners.values():
            runner.close()


@dataclass
class Sent:
    """What one test found. It travels as JSON, since xdist cannot send every text."""

    run: TargetRun
    additions: list[Addition]  # to a baseline that is being updated

    def as_text(self) -> str:
        return json.dumps(encode(self))


STATE = pytest.StashKey[State]()
RUN = pytest.StashKey[str]()  # a test's Sent
