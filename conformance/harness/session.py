"""A whole run: every target in turn. What was done is kept, however the run ends."""

import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib.metadata import PackageNotFoundError, version

from stridecheck.conformance.calls.recording.spec import RecordedSearch
from stridecheck.conformance.calls.spec import CallSearch
from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.settings.options import Options
from stridecheck.conformance.harness.triage.baseline import Addition
from stridecheck.conformance.harness.workers.fork_server import fork_server
from stridecheck.reports.record import Report


class Session:
    def __init__(self, names: Sequence[str], options: Options) -> None:
        self.report = Report(environment(), [], partial=True)
        self.additions: dict[str, list[Addition]] = {}  # to a baseline, for each target
        self.bad_input: list[str] = []  # that the run went on in spite of
        self._names = names
        self._options = options

    def run(
        self,
        search_with: Callable[[Search], None] = lambda search: search.seeded(),
        watch: Callable[[Search], None] = lambda _: None,
    ) -> Report:
        """Ctrl-C ends it quietly. After any other error, `report` still holds what was done."""
        fork_server(self._names, bool(self._options.calls))
        with ExitStack() as stack, suppress(KeyboardInterrupt):
            checkers = []
            for name in self._names:  # all are loaded first, so that a wrong name costs no search
                checkers.append(stack.enter_context(closing(Checker(name, self._options))))
                if len(checkers) > 1:
                    checkers[-1].pool.rest()
            for name, checker in zip(self._names, checkers):
                search = self._search_type(checker, watch)
                try:
                    search_with(search)
                finally:
                    checker.close()
                    self.report.targets.append(search.result())
                self.additions[name] = search.additions()
                self.bad_input += search.bad_input
            self.report.partial = False
        return self.report

    @property
    def _search_type(self) -> type[Search]:
        options = self._options
        return RecordedSearch if options.recordings else CallSearch if options.calls else Search


def environment() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for package in ("stridecheck", "torch"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
