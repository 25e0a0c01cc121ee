"""A whole run: every subject in turn. What was done is kept, however the run ends."""

import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Generic

from stridecheck.conformance.harness.findings import E
from stridecheck.conformance.harness.interface import Spec
from stridecheck.conformance.harness.search import Runner, Search
from stridecheck.conformance.harness.triage.baseline import Addition, Baseline
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.reports.record import Report


class Session(Generic[E]):
    def __init__(self, specs: Sequence[Spec[E]], baseline: Baseline) -> None:
        self.report = Report(environment(), [], partial=True)
        self.additions: dict[str, list[Addition]] = {}  # to a baseline, for each subject
        self.bad_input: list[str] = []  # that the run went on in spite of
        self._specs, self._baseline = specs, baseline

    def run(
        self,
        explore: Callable[[Search[E]], None] | None = None,
        watch: Callable[[Search[E]], None] = lambda _: None,
    ) -> Report:
        """Ctrl-C ends it quietly. After any other error, `report` still holds what was done."""
        fork_server(self._specs)
        with ExitStack() as stack, suppress(KeyboardInterrupt):
            runners = []
            for spec in self._specs:  # all are loaded first, so that a wrong name costs no search
                runners.append(stack.enter_context(closing(Runner(spec, self._baseline))))
                if len(runners) > 1:
                    runners[-1].pool.rest()
            for runner in runners:
                search = Search(runner, watch)
                try:
                    (explore or runner.spec.explore)(search)
                finally:
                    runner.close()
                    self.report.targets.append(search.result())
                self.additions[runner.spec.name] = search.judge.additions()
                self.bad_input += search.bad_input
            self.report.partial = False
        return self.report


def environment() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for package in ("stridecheck", "torch"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
