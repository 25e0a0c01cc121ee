"""Terminal output: colour on a terminal, and whole lines of plain text anywhere else."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from stridecheck.conformance.harness.clock import Progress
from stridecheck.conformance.harness.search import Search
from stridecheck.reports.terminal import Span
from stridecheck.reports.wording import counted, one_line, terms

_STYLES = {"diverges": "red", "conforms": "green", "warning": "yellow", "id": "cyan"}
_STYLES |= {"nothing checked": "yellow", "inconclusive": "yellow", "partial": "yellow"}


class _Console(Console):
    def __init__(self, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """Nobody is reading, but the run goes on. Rich would exit with status 1."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        self.quiet = True


def say(*spans: str | Span) -> None:
    """Print a line. A Span is coloured by its role, and no text is read as markup."""
    parts = (s if isinstance(s, str) else (s.text, _STYLES.get(s.role, "")) for s in spans)
    _Console().print(Text.assemble(*parts))


@contextmanager
def showing_progress() -> Iterator[Callable[[Search[Any]], None]]:
    """On standard error: one changing line on a terminal, and a line now and then elsewhere."""
    console = _Console(stderr=True)
    if console.is_interactive:
        with Live(
            console=console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as live:
            yield lambda search: live.update(_line(search), refresh=True)
        return
    progress = Progress()
    yield lambda search: console.print(_line(search)) if progress.is_due() else None


def _line(search: Search[Any]) -> Text:
    run, failing = search.so_far(), sum(finding.fails for finding in search.ledger.findings())
    rate = [f"{run.steps / run.seconds:,.0f} steps/s"] * (run.calls is None)
    done = counted(run.programs, terms(run).example), *rate, counted(failing, "finding")
    return Text(f"{one_line(run.name)}: {run.seconds:.0f} s, {', '.join(done)}")
