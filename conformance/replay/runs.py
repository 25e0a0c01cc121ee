"""Run a report, each time in a process of its own."""

import ast
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Any

from stridecheck.conformance.harness.settings.schema import Settings
from stridecheck.conformance.harness.workers.process import Died, Worker
from stridecheck.conformance.programs.spec import TargetSpec
from stridecheck.conformance.replay.plan import Ending, Judgement, Plan, Run, job
from stridecheck.conformance.replay.report import Report
from stridecheck.conformance.targets.loading import EAGER_TARGET
from stridecheck.conformance.torch_internals.dynamo import OPTIMIZE

_MOST_COPIED = 2**28  # bytes
# The nudges that are tried while a difference in values stands. The last ones go further.
_SEEDS = ((), (1, 2), (3, 4, 17, 18), (5, 6, 7, 8, 19, 20, 21, 22, 23, 24))


@dataclass(frozen=True)
class Runner(TargetSpec):
    """Eager, in workers that have imported what reports need."""

    compilers: tuple[str, ...] = ()

    @classmethod
    def of(cls, reports: Sequence[Report], settings: Settings) -> "Runner":
        """A compiler reads the environment when it is imported, so it waits if a file sets it."""
        waits = any("environ" in report.text for report in reports)
        return cls(EAGER_TARGET, settings, compilers=() if waits else (OPTIMIZE[0],))

    def modules(self) -> list[str]:
        return [*super().modules(), f"{__package__}.jobs", *self.compilers]


class Runs:
    def __init__(self, plan: Plan, spec: TargetSpec, timeout: float) -> None:
        self.plan, self._spec, self._timeout = plan, spec, timeout
        self.settings = spec.settings
        # Only the first run is in the user's folder. The others get the files that the code names.
        self._files = plan.folder / "files"
        self._files.mkdir()
        for node in ast.walk(plan.report.tree):
            name = node.value if type(node) is ast.Constant else None
            top = re.split(r"[/\\]", name.removeprefix("./"))[0] if type(name) is str else ""
            if top.strip(".") and os.path.exists(top) and not (self._files / top).exists():
                is_small = os.path.isfile(top) and os.path.getsize(top) <= _MOST_COPIED
                (shutil.copy if is_small else os.symlink)(os.path.abspath(top), self._files / top)

    def run(self, which: Run) -> Ending:
        try:
            ending: Ending = self.ask("run", which, first=which == "posted")
        except Died as died:
            folder, file = self.plan.folder, re.escape(self.plan.report.file)
            stack = "".join(path.read_text() for path in folder.glob(f"{which}.fault"))
            line = max(map(int, re.findall(rf'"{file}", line (\d+)', stack)[:1]), default=0)
            has_compiled = (folder / f"{which}.events").exists()
            return Ending(died.kind, f"the process {died}", line, has_compiled)
        return ending

    def judgement(self, held_to: frozenset[str]) -> Judgement:
        self.run(0)
        seeds, until = list[int](), monotonic() + self._timeout
        for more in _SEEDS:
            for seed in (seed for seed in more if seed < 3 or monotonic() < until):
                self.run(seed)
                seeds.append(seed)
            judged: Judgement = self.ask("compare", seeds, held_to)
            if not judged.difference or judged.difference.divergence.kind not in ("value", "shape"):
                break
        return judged

    def ask(self, name: str, *args: Any, first: bool = False) -> Any:
        shutil.rmtree(home := self.plan.folder / "home", ignore_errors=True)
        shutil.copytree(self._files, home, symlinks=True, dirs_exist_ok=True)
        plan = self.plan if first else self.plan._replace(home=home)
        with closing(Worker(self._spec, own_caches=first)) as worker:
            return worker.call(self._timeout, job, name, plan, *args)
