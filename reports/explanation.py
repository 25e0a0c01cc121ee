"""An explanation as one offline page, with the report's pictures of memory."""

from collections.abc import Sequence
from pathlib import Path

from reference_impl.explain import Explanation
from reference_impl.explain.notes import Note, Shown
from reports.files import write_atomically
from reports.picture import memory_svg
from reports.record import TensorState
from reports.templating import render

__all__ = ["write_explanation", "write_run"]


def write_explanation(explanation: Explanation, path: str | Path) -> None:
    latest: dict[str, Shown] = {}
    steps = []
    for note in explanation.notes:
        steps.append((note, _picture(note, latest)))
        latest |= {shown.name: shown for shown in note.tensors}
    write_atomically(path, render("explanation.html", steps=steps))


def write_run(notes: Sequence[Note], summary: str, path: str | Path) -> None:
    """The page for code that was run."""
    steps = [(note, _picture(note, {})) for note in notes]
    write_atomically(path, render("explained_run.html", steps=steps, summary=summary))


def _picture(note: Note, latest: dict[str, Shown]) -> str:
    """The step's results, under the operand that they came from."""
    operand = latest.get(note.operand)
    names = [shown.name for shown in note.tensors]
    context = [operand] if operand and operand.name not in names else []
    return memory_svg([_state(shown) for shown in (*context, *note.tensors, *note.pictured)])


def _state(shown: Shown) -> TensorState:
    sizes, strides, offset = shown.layout
    return TensorState(
        shown.name, sizes, shown.dtype.name, strides, offset, shown.storage, shown.values, None
    )
