"""A whole run: every target in turn, and a report even if it is interrupted."""

import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import PackageNotFoundError, version

from conformance.running.bench import Bench
from conformance.running.options import Options
from conformance.running.search import Search
from conformance.running.worker import preload
from reports.record import Report


def run(
    names: Sequence[str],
    options: Options,
    search_with: Callable[[Search], None] = Search.seeded,
    watch: Callable[[Search], None] = lambda _: None,
) -> Report:
    report = Report(environment(), [])
    preload(names)
    with ExitStack() as stack:
        try:
            benches = []
            for name in names:  # all are loaded first, so that a wrong name costs no search
                benches.append(stack.enter_context(Bench(name, options)))
                if len(benches) > 1:
                    benches[-1].rest()
            for bench in benches:
                search = Search(bench, watch)
                try:
                    search_with(search)
                finally:
                    bench.close()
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
