"""A whole run: every target in turn, and a report even if it is interrupted."""

import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib.metadata import PackageNotFoundError, version

from conformance.running.checker import Checker
from conformance.running.search import Search
from conformance.settings.options import Options
from conformance.workers.fork_server import fork_server
from reports.record import Report


def run(
    names: Sequence[str],
    options: Options,
    search_with: Callable[[Search], None] = Search.seeded,
    watch: Callable[[Search], None] = lambda _: None,
) -> Report:
    report = Report(environment(), [])
    fork_server(names)
    with ExitStack() as stack:
        try:
            checkers = []
            for name in names:  # all are loaded first, so that a wrong name costs no search
                checkers.append(stack.enter_context(closing(Checker(name, options))))
                if len(checkers) > 1:
                    checkers[-1].pool.rest()
            for checker in checkers:
                search = Search(checker, watch)
                try:
                    search_with(search)
                finally:
                    checker.close()
                    report.targets.append(search.result())
        except KeyboardInterrupt:
            report.partial = True
    return report


def environment() -> dict[str, str]:
    found = {"python": platform.python_version(), "platform": platform.platform()}
    for package in ("stridecheck", "torch"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
