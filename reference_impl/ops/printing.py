"""`repr`, as torch writes it with its default options. An unknown element shows as `?`."""

from collections.abc import Callable
from math import isfinite
from typing import Any

from stridecheck.reference_impl.dtypes import Kind
from stridecheck.reference_impl.errors import NoValues
from stridecheck.reference_impl.registry import method
from stridecheck.reference_impl.strided import Tensor

_OPENING = "tensor("
_LINE = 80
_MOST_SHOWN = 1000  # past this, only the edges of each dimension are shown
_EDGE = 3
_IMPLIED = ("bool", "int64", "float32", "complex64")

Show = Callable[[Any], str]


@method("__repr__")
def tensor_text(x: Tensor) -> str:
    implied = _IMPLIED if x.numel() else ("float32",)
    notes = [] if x.dtype.name in implied else [f"dtype={x.dtype}"]
    try:
        body = _elements_text(x) if x.numel() else "[]"
    except NoValues:
        body = "..."
    if body == "..." or (body == "[]" and x.ndim != 1):
        notes.insert(0, f"size={x.shape}")
    text = _OPENING + body
    for note in notes:
        fits = len(text.rpartition("\n")[2]) + len(note) + 4 <= _LINE
        text += (", " if fits else ",\n" + " " * len(_OPENING)) + note
    return text + ")"


def _elements_text(x: Tensor) -> str:
    rows = _edges(x) if x.numel() > _MOST_SHOWN else x.tolist()
    values = [rows]
    for _ in x.shape:
        values = [value for row in values for value in row if value is not ...]
    show, width = _style([value for value in values if value is not None], x.dtype.kind)
    return _nested(rows, x.ndim, len(_OPENING), show, width)


def _edges(x: Tensor) -> Any:
    if not x.shape:
        return x.item()
    if len(x) <= 2 * _EDGE:
        return [_edges(row) for row in x]
    return [*_edges(x[:_EDGE]), ..., *_edges(x[-_EDGE:])]


def _style(values: list[Any], kind: Kind) -> tuple[Show, int]:
    """One way to write all the values, and the width that they are padded to."""
    if kind is Kind.COMPLEX:
        real, left = _style([value.real for value in values], Kind.FLOAT)
        imag, right = _style([value.imag for value in values], Kind.FLOAT)

        def both(value: complex) -> str:
            second = imag(value.imag).lstrip()
            return f"{real(value.real)}{'' if second[0] == '-' else '+'}{second}j"

        return both, left + right + 1
    spec = ""
    if kind is Kind.FLOAT:
        values = [value for value in values if value and isfinite(value)]
        sizes = [abs(value) for value in values] or [1]
        spec = ".4f" if any(size % 1 for size in sizes) else "#.0f"
        if max(sizes) / min(sizes) > 1000 or max(sizes) > 1e8 or min(sizes) < 1e-4:
            spec = ".4e"
    width = max([len(format(value, spec)) for value in values], default=1)
    return lambda value: format(value, spec).rjust(width), width


def _nested(rows: Any, rank: int, indent: int, show: Show, width: int) -> str:
    if rows is ...:
        return "..." if rank else " ..."
    if not rank:
        return "?".rjust(width) if rows is None else show(rows)
    parts = [_nested(row, rank - 1, indent + 1, show, width) for row in rows]
    if rank == 1:
        count = max(1, (_LINE - indent) // (width + 2))
        parts = [", ".join(parts[at : at + count]) for at in range(0, len(parts), count)]
    return "[" + ("," + "\n" * max(rank - 1, 1) + " " * (indent + 1)).join(parts) + "]"
