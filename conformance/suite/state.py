"""What the suite's tests share within one process."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import hypothesis
import msgspec
import pytest

from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.settings.project_file import DEFAULT_OUT
from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.triage.baseline import Addition, Baseline
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.reports.codec import decode, encode
from stridecheck.reports.record import TargetRun

EXAMPLES_PER_OP = 20
_UNSET = 100  # Hypothesis's own `max_examples`


@dataclass
class State:
    settings: Settings
    options: Options
    update: str | None = None  # the baseline file to rewrite
    reuses: bool = True  # whether the cases that failed before are tried first
    _checkers: dict[str, Checker] = field(default_factory=dict)

    @classmethod
    def asked_for(
        cls, settings: Settings, given: dict[str, Any], updating: bool, rerun: bool
    ) -> "State":
        """A project's saved budget is for `run`, where it counts all programs, not each op's.
        A seed fixes all that is tried, unless this is a `rerun` of what failed."""
        profile = hypothesis.settings()
        usual = EXAMPLES_PER_OP if profile.max_examples == _UNSET else profile.max_examples
        examples = settings.examples if given["examples"] else usual
        seed = 0 if settings.seed is None and profile.derandomize else settings.seed
        settings = msgspec.structs.replace(
            settings, examples=examples, seed=seed, time=None, jobs=1
        )
        update = settings.baseline if updating else None
        return cls(settings, settings.options(updating), update, rerun or seed is None)

    def sent(self) -> str:
        """For an xdist worker, which may have neither the settings' file nor the baseline's."""
        settings = msgspec.structs.replace(self.settings, seed=self.options.seed, baseline=None)
        return json.dumps(
            [msgspec.to_builtins(settings), encode(self.options.baseline), self.update, self.reuses]
        )

    @classmethod
    def received(cls, text: str) -> "State":
        values, baseline, update, reuses = json.loads(text)
        settings = msgspec.convert(values, Settings)
        options = replace(
            settings.options(), baseline=decode(Baseline, baseline, "xdist"), updating=bool(update)
        )
        return cls(settings, options, update, reuses)

    @property
    def targets(self) -> list[str]:
        return self.settings.targets

    @property
    def out(self) -> str | None:
        return self.settings.out

    @property
    def folder(self) -> str:
        """Failures are saved even without --out, since their replay commands need the cases."""
        return self.out or DEFAULT_OUT

    def checker(self, name: str) -> Checker:
        if name not in self._checkers:
            fork_server(self.targets)
            self._checkers[name] = Checker(name, self.options)
        return self._checkers[name]

    def close(self) -> None:
        for checker in self._checkers.values():
            checker.close()


@dataclass
class Sent:
    """What one test found. It travels as JSON, since xdist cannot send every text."""

    run: TargetRun
    additions: list[Addition]  # to a baseline that is being updated

    def as_text(self) -> str:
        return json.dumps(encode(self))


STATE = pytest.StashKey[State]()
RUN = pytest.StashKey[str]()  # a test's Sent
