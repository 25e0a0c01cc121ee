"""What the suite's tests share within one process."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from conformance.baseline import Baseline
from conformance.running.bench import Bench
from conformance.running.options import Options
from conformance.running.worker import preload
from conformance.settings import DEFAULT_OUT, Settings
from reports.codec import decode, encode

EXAMPLES_PER_OP = 20


@dataclass
class State:
    settings: Settings
    options: Options
    update: str | None = None  # the baseline file to rewrite
    _benches: dict[str, Bench] = field(default_factory=dict)

    @classmethod
    def asked_for(cls, settings: Settings, given: dict[str, Any], updating: bool) -> "State":
        """A project's saved budget is for `run`, where it counts all programs, not each op's."""
        budget = ("time", "jobs") if given["examples"] else ("time", "jobs", "examples")
        values = {key: value for key, value in settings.values.items() if key not in budget}
        settings = Settings({"examples": EXAMPLES_PER_OP, "jobs": 1} | values)
        return cls(settings, settings.options(updating), values["baseline"] if updating else None)

    def sent(self) -> str:
        """For an xdist worker, which may have neither the settings' file nor the baseline's."""
        values = {**self.settings.values, "seed": self.options.seed, "baseline": None}
        return json.dumps([values, encode(self.options.baseline), self.update])

    @classmethod
    def received(cls, text: str) -> "State":
        values, baseline, update = json.loads(text)
        settings = Settings(
            values | {"shard": tuple(values["shard"]) if "shard" in values else None}
        )
        return cls(
            settings,
            replace(settings.options(), baseline=decode(Baseline, baseline, "xdist")),
            update,
        )

    @property
    def targets(self) -> list[str]:
        return self.settings.targets

    @property
    def out(self) -> str | None:
        return self.settings.values.get("out")

    @property
    def folder(self) -> str:
        """Failures are saved even without --out, since their replay commands need the cases."""
        return self.out or DEFAULT_OUT

    def bench(self, name: str) -> Bench:
        if name not in self._benches:
            preload(self.targets)
            self._benches[name] = Bench(name, self.options)
        return self._benches[name]

    def close(self) -> None:
        for bench in self._benches.values():
            bench.close()


STATE = pytest.StashKey[State]()
RUN = pytest.StashKey[Any]()  # a test's TargetRun, encoded
