"""Progress on standard error: one changing line on a terminal, a line now and then elsewhere."""

import os
import shutil
import sys
from time import monotonic

from conformance.running.search import Search
from reports.wording import one_line


class Progress:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._every = 0.2 if self._live else 15.0
        self._shown = monotonic()

    def __call__(self, search: Search) -> None:
        if monotonic() - self._shown < self._every:
            return
        self._shown = monotonic()
        run = search.result()
        line = (
            f"{one_line(run.name)}: {run.seconds:.0f} s, {run.programs:,} programs, "
            f"{run.steps / run.seconds:,.0f} steps/s, "
            f"{sum(finding.fails for finding in run.findings)} findings"
        )
        self._show(line)

    def clear(self) -> None:
        if self._live:
            self._show("")

    def _show(self, line: str) -> None:
        if self._live:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r{line[:width]:{width}}\r", end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)
