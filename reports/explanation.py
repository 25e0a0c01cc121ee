"""An explanation as one offline page, with the report's pictures of memory."""

from collections.abc import Sequence
from pathlib import Path

from stridecheck.reference_impl.explain import Explanation
from stridecheck.reference_impl.explain.notes import Note, Shown, answers_first
from stridecheck.reports.files import write_atomically
from stridecheck.reports.picture import memory_svg
from stridecheck.reports.record import TensorState
from stridecheck.reports.templating import render

__all__ = ["write_explanation", "write_run"]


def write_explanation(explanation: Explanation, path: str | Path) -> None:
    answers, steps = map(_with_pictures, answers_first(explanation.notes))
    write_atomically(Path(path).resolve(), render("explanation.html", answers=answers, steps=steps))


def write_run(notes: Sequence[Note], summary: str, path: str | Path) -> None:
    """The page for code that was run."""
    page = render("explained_run.html", answers=[], steps=_with_pictures(notes), summary=summary)
    write_atomically(Path(path).resolve(), page)


def _with_pictures(notes: Sequence[Note]) -> list[tuple[Note, str]]:
    """A step's results go under the operand that they came from."""
    return [(note, memory_svg([*map(_state, (*note.pictured, *note.tensors))])) for note in notes]


def _state(shown: Shown) -> TensorState:
    sizes, strides, offset = shown.layout
    layout = sizes, shown.dtype.name, strides, offset
    return TensorState(shown.name, *layout, shown.storage, shown.values, shown.memory)
