"""The context manager behind `stridecheck explain --run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from stridecheck.conformance.explain import notes
from stridecheck.conformance.explain.events import Event
from stridecheck.conformance.explain.follower import Follower
from stridecheck.conformance.explain.mode import Following
from stridecheck.conformance.torch_internals.dynamo import graphs_compiled
from stridecheck.reference_impl.explain.notes import Note
from stridecheck.reference_impl.explain.terminal import render
from stridecheck.reports.wording import counted


class Followed:
    """What has been learnt so far. Print it; at a prompt, it shows itself."""

    def __init__(self, follower: Follower) -> None:
        self._log, self.behind = follower.log, follower.behind

    @property
    def refused_views(self) -> list[Event]:
        return list(self._log.refusals.values())

    @property
    def hidden_copies(self) -> list[Event]:
        """Largest first."""
        return sorted(self._log.copies.values(), key=lambda event: -event.nbytes)

    @property
    def lost_writes(self) -> list[Event]:
        return [event for event in self._log.lost_writes.values() if event.count]

    def write_html(self, path: str | PathLike[str]) -> None:
        from stridecheck.reports.explanation import write_run  # its templates are slow to import

        write_run(self._notes(), self._summary(), str(path))

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [render(self._notes()), self._summary()]))

    def _notes(self) -> list[Note]:
        return [
            *map(notes.refused_view, self.refused_views + self._log.checks),
            *map(notes.lost_write, self.lost_writes),
            *map(notes.hidden_copy, self.hidden_copies),
        ]

    def _summary(self) -> str:
        lines = {
            "had a view refused": self.refused_views,
            "needed a contiguous tensor": self._log.checks,
            "lost a write": self.lost_writes,
            "had to copy": self.hidden_copies,
        }
        found = [f"{counted(len(some), 'line')} {what}" for what, some in lines.items() if some]
        said = ", ".join(found) or "No view was refused, and no reshape had to copy"
        return f"{said}." + " Compiled code was not followed." * self._log.missed_compiled


@contextmanager
def explaining() -> Iterator[Followed]:
    """Follow the code in the block, to tell which line caused each refused view and hidden copy.

    What it gives has `refused_views`, `hidden_copies` and `lost_writes`, each a list with one item
    for a line of code. An item has `place`, `causes`, `count` and `nbytes`. A refused view is
    raised as usual, with its explanation as a note.

    >>> import torch
    >>> from stridecheck import explaining
    >>> with explaining() as seen:
    ...     flat = torch.zeros(2, 3).t().reshape(-1)
    >>> [(copy.count, copy.nbytes) for copy in seen.hidden_copies]
    [(1, 24)]
    """
    follower, compiled = Follower(), graphs_compiled()
    try:
        with Following(follower).everywhere():
            yield Followed(follower)
    except Exception as error:
        if event := follower.behind(error):
            error.add_note(render([notes.refused_view(event)]))
        raise
    finally:
        follower.log.missed_compiled = graphs_compiled() > compiled
