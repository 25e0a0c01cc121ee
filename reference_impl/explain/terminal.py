"""An explanation as plain ASCII text."""

from collections.abc import Sequence

from stridecheck.reference_impl.explain.notes import MOST_SHOWN, Fix, Note, Shown, answers_first
from stridecheck.reference_impl.layout import Layout

_KEY = (
    "In `memory`, a number is the row-major position of the element in that cell of the storage;"
    "\n. is a cell that is not used, and + marks one that several elements share."
)
_RUNS_SHOWN = 4
_WIDEST_BESIDE = 30  # a fix that has its cost on the same line


def render(notes: Sequence[Note]) -> str:
    answers, steps = (["\n".join(_lines(note)) for note in part] for part in answers_first(notes))
    blocks = [*answers, *["Step by step:"] * bool(answers and steps), *steps]
    if any(0 < shown.cells <= MOST_SHOWN for note in notes for shown in note.tensors):
        blocks.append(_KEY)
    return "\n\n".join(blocks)


def _lines(note: Note) -> list[str]:
    details = [note.refusal] if note.refusal else []
    for shown in note.tensors:
        lines = [shown.facts, shown.sharing, f"memory  {_memory(shown)}"]
        if shown.values:
            lines.append(f"values  {' '.join(shown.values)}")
        if len(note.tensors) > 1:
            lines = [f"{shown.name}:", *(f"  {line}" for line in lines)]
        details += lines
    details += note.remarks
    if note.fixes:
        details += ["Fixes:", *_fixes(note.fixes)]
    heading = f"line {note.line}: {note.code}" if note.line else note.code
    return [heading, *(f"    {detail}" for detail in details)]


def _fixes(fixes: Sequence[Fix]) -> list[str]:
    width = max(len(fix.code) for fix in fixes)
    if width > _WIDEST_BESIDE:
        return [line for fix in fixes for line in (f"  {fix.code}", f"      {fix.cost}")]
    return [f"  {fix.code:{width}}  {fix.cost}" for fix in fixes]


def _memory(shown: Shown) -> str:
    layout = shown.layout
    if not layout.numel:
        return "no elements"
    if shown.cells > MOST_SHOWN or layout.numel > MOST_SHOWN**2:
        return f"reads {_first_runs(layout)} of {shown.cells:,} cells"
    cells = ["."] * shown.cells
    for position, address in enumerate(layout.addresses()):
        cells[address] = str(position) if cells[address] == "." else cells[address].strip("+") + "+"
    return f"|{'|'.join(cells)}|"


def _first_runs(layout: Layout) -> str:
    """The first few stretches of adjacent cells, in the order that the elements visit them."""
    dims = [dim for dim in zip(layout.sizes, layout.strides) if dim[0] != 1]
    length = 1
    while dims and dims[-1][1] == length:
        length *= dims.pop()[0]
    count = layout.numel // length
    runs = []
    for run in range(min(count, _RUNS_SHOWN)):
        start, rest = layout.offset, run
        for size, stride in reversed(dims):
            rest, at = divmod(rest, size)
            start += at * stride
        runs.append(f"{start}-{start + length - 1}" if length > 1 else str(start))
    return ", ".join(runs) + ", ..." * (count > _RUNS_SHOWN)
