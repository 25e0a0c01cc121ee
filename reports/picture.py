"""A picture of memory: each storage as a row of cells, and under it a row for each tensor."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape
from itertools import chain, islice

from stridecheck.reports.placement import FACTS, GaveUp, Mark, Placement, Wrong, WrongFact
from stridecheck.reports.record import TensorState
from stridecheck.reports.wording import clip, counted, one_line

__all__ = ["Wrong", "memory_svg"]

_MAX_CELLS = 24  # in a row; the rest are elided
_MAX_TENSORS = 12
_MAX_LABEL = 18  # characters in a cell
_COLOURS = 4
# In pixels. The style sheet sets the type to match.
_CHARACTER, _CELL_HEIGHT, _LINE, _GAP = 6.7, 22, 18, 20


@dataclass
class _Row:
    name: str
    style: str
    labels: dict[int, str]  # by address; an address with no label has no cell
    wrong: set[int]
    caption: str = ""
    wrong_words: Sequence[str] = ()  # in the caption


def memory_svg(
    tensors: Sequence[TensorState], wrong: Collection[Mark] = (), *, marked: bool = True
) -> str:
    """Inline SVG for a page built on `base.html`, or "" if there are no tensors.

    A tensor's row has, under each cell that it uses, the index of the element that lies there.
    A storage that is read in two dtypes is drawn once in each. Cells in `wrong` are the
    last to be elided; with `marked` false that is all, which suits the side that is right.
    """
    if not tensors:
        return ""
    suspects = {mark.tensor for mark in wrong}
    kept = sorted(range(len(tensors)), key=lambda at: tensors[at].name not in suspects)[
        :_MAX_TENSORS
    ]
    blocks: dict[object, list[tuple[TensorState, Placement]]] = {}
    for at in sorted(kept):
        tensor, placement = tensors[at], Placement(tensors[at])
        shared = tensor.storage is not None and placement.known
        blocks.setdefault((tensor.storage, tensor.dtype) if shared else at, []).append(
            (tensor, placement)
        )

    # By place in the list, so that a tensor has one colour on both sides of a finding.
    styles = {tensor.name: f"t{at % _COLOURS}" for at, tensor in enumerate(tensors)}
    canvas = _Canvas(max(len(_name(tensors[at])) for at in kept), marked)
    for block in blocks.values():
        canvas.draw(_heading(*block[0]), *_rows(block, wrong, styles))
    if len(tensors) > len(kept):
        canvas.line(f"and {counted(len(tensors) - len(kept), 'more tensor')}", "note")
    description = "Memory. " + "; ".join(_caption(tensors[at]) for at in sorted(kept))
    return canvas.svg(description)


def _name(tensor: TensorState) -> str:
    return one_line(tensor.name, 14)


def _caption(tensor: TensorState) -> str:
    name, *facts = _facts(tensor).values()
    return clip(f"{name} {'  '.join(facts)}", 200)


def _facts(tensor: TensorState) -> dict[str, str]:
    known = {fact: value for fact in FACTS if (value := getattr(tensor, fact)) is not None}
    return {"name": f"{_name(tensor)}:"} | {fact: f"{fact} {v}" for fact, v in known.items()}


def _heading(tensor: TensorState, placement: Placement) -> str:
    if not placement.known:
        what = "elements in row-major order; the layout is not shown"
    else:
        what = "unidentified storage" if tensor.storage is None else f"storage {tensor.storage}"
    return what + (f", as {one_line(tensor.dtype, 30)}" if tensor.dtype else "")


def _rows(
    block: list[tuple[TensorState, Placement]], wrong: Collection[Mark], styles: dict[str, str]
) -> tuple[list[int], list[_Row]]:
    """The addresses to draw, and the storage's row followed by each tensor's."""
    placements = {tensor.name: placement for tensor, placement in block}
    marks: dict[str, set[int]] = {name: set() for name in placements}
    wrong_cells: set[int] = set()
    for mark in wrong:
        if isinstance(mark, Wrong) and (placement := placements.get(mark.tensor)):
            if not mark.in_storage:
                marks[mark.tensor].add(placement.address(mark.position))
            elif placement.known:
                wrong_cells.add(mark.position)

    memory = next((tensor.memory for tensor, place in block if tensor.memory and place.known), ())
    contents = dict(enumerate(memory or ()))
    if not contents:  # the elements still tell what the cells under them hold
        for tensor, placement in block:
            contents |= {placement.address(at): v for at, v in enumerate(tensor.values or ())}
    used = [placement for _, placement in block if not placement.empty]
    extent = range(
        min([0, *(placement.first for placement in used)]),
        max([len(memory or ()), *(placement.last + 1 for placement in used)]),
    )
    addresses = _choose(extent, sorted(wrong_cells.union(*marks.values())), used)

    # A tensor that reaches outside its storage has no cells above it there.
    cells = {
        at: one_line(contents.get(at, ""), _MAX_LABEL)
        for at in addresses
        if at in contents or not memory
    }
    rows = [_Row("value" if contents else "", "storage", cells, wrong_cells)]
    for tensor, placement in block:
        labels = {address: label for address in addresses if (label := _label(placement, address))}
        caption = _caption(tensor) + ("  (no elements)" if placement.empty else "")
        words = [text for f, text in _facts(tensor).items() if WrongFact(tensor.name, f) in wrong]
        style = styles[tensor.name]
        rows.append(_Row(_name(tensor), style, labels, marks[tensor.name], caption, words))
    return addresses, rows


def _choose(extent: range, wrong: list[int], placements: list[Placement]) -> list[int]:
    """Every address if they fit. If not: wrong cells, ends, and one step along each dimension."""
    if extent.stop - extent.start <= _MAX_CELLS:
        return list(extent)
    ends = [
        extent[0],
        extent[-1],
        *(end for p in placements for end in (p.offset, p.first, p.last)),
    ]
    steps = [
        p.offset + stride
        for p in placements
        for size, stride in zip(p.shape, p.strides)
        if size > 1
    ]
    anchors = [*wrong[: _MAX_CELLS // 2], *ends, *steps]
    nearby = (
        anchor + side * distance for distance in (1, 2, 3) for anchor in anchors for side in (1, -1)
    )
    wanted = dict.fromkeys(at for at in chain(anchors, nearby) if at in extent)
    # Long addresses make wide cells, so fewer fit.
    return sorted(islice(wanted, _MAX_CELLS if extent.stop < 10_000 else _MAX_CELLS // 2))


def _label(placement: Placement, address: int) -> str:
    """The first index at an address, and "+" if other elements lie there too."""
    try:
        indices = list(islice(placement.indices_at(address), 2))
    except GaveUp:
        return "?"
    if not indices:
        return ""
    return clip(",".join(map(str, indices[0])) or "()", _MAX_LABEL) + "+" * (len(indices) > 1)


class _Canvas:
    """Draws from the top down. Cells are paths, since a page may hold thousands of pictures."""

    def __init__(self, name_length: int, marked: bool) -> None:
        self.marked = marked
        self.parts: list[str] = []
        self.left = round(max(name_length, len("address")) * _CHARACTER) + 10
        self.width, self.y = 0, 0

    def line(self, text: str, style: str) -> None:
        width = round(len(text) * _CHARACTER)  # whatever the font, so that a box fits its words
        place = f'y="{self.y + 13}" textLength="{width}"'
        self.parts.append(f'<text class="{style}" {place}>{escape(text)}</text>')
        self.width = max(self.width, width + 4)
        self.y += _LINE

    def draw(self, heading: str, addresses: list[int], rows: list[_Row]) -> None:
        self.y += 12 if self.y else 0
        self.line(heading, "heading")
        if addresses:
            self._grid(addresses, rows)
        for row in rows[1:]:
            for words in row.wrong_words if self.marked else ():
                self._box(max(row.caption.find(words), 0), len(words))
            self.line(row.caption, f"note {row.style}")

    def _box(self, start: int, length: int) -> None:
        """Around some characters of the next line."""
        left, width = max(round(start * _CHARACTER) - 6, 1), round(length * _CHARACTER) + 8
        self.parts.append(
            f'<path class="wrong" d="M{left} {self.y + 1}h{width}v{_LINE - 2}h-{width}z"/>'
            f'<path class="flag" d="M{left} {self.y + 1}h6l-6 6z"/>'
        )

    def _grid(self, addresses: list[int], rows: list[_Row]) -> None:
        numbers = {address: str(address) for address in addresses}
        lefts, widths, elided, x = {}, {}, [], self.left
        narrowest = max(
            len(label) for label in chain(numbers.values(), *(r.labels.values() for r in rows))
        )
        for at, address in enumerate(addresses):
            if at and address != addresses[at - 1] + 1:
                elided.append(x + _GAP // 2)
                x += _GAP
            longest = max(len(numbers[address]), *(len(r.labels.get(address, "")) for r in rows))
            # Short labels share one width; a few long ones widen only their own columns.
            lefts[address], widths[address] = (
                x,
                round(max(longest, min(narrowest, 6), 3) * _CHARACTER) + 10,
            )
            x += widths[address]
        self.width = max(self.width, x + 2)

        def texts(labels: dict[int, str]) -> str:
            return "".join(
                f'<text x="{lefts[at] + widths[at] // 2}" y="15">{escape(label)}</text>'
                for at, label in labels.items()
                if label
            )

        def boxes(cells: Collection[int]) -> str:
            return "".join(
                f"M{lefts[at]} 0h{widths[at]}v{_CELL_HEIGHT}h-{widths[at]}z" for at in cells
            )

        dots = "".join(f'<text x="{middle}" y="36">…</text>' for middle in elided)
        self._group("addresses", self._margin("address") + texts(numbers) + dots, _LINE + 2)
        for row in rows:
            drawn = self._margin(row.name) + f'<path d="{boxes(row.labels)}"/>'
            if self.marked and (wrong := sorted(row.wrong & row.labels.keys())):
                corners = "".join(f"M{lefts[at]} 0h8l-8 8z" for at in wrong)
                drawn += (
                    f'<path class="wrong" d="{boxes(wrong)}"/><path class="flag" d="{corners}"/>'
                )
            self._group(row.style, drawn + texts(row.labels), _CELL_HEIGHT + 4)

    def _margin(self, name: str) -> str:
        return f'<text class="name" x="{self.left - 7}" y="15">{escape(name)}</text>'

    def _group(self, style: str, content: str, height: int) -> None:
        self.parts.append(f'<g class="{style}" transform="translate(0 {self.y})">{content}</g>')
        self.y += height

    def svg(self, description: str) -> str:
        return (
            f'<svg class="memory" role="img" aria-label="{escape(description)}" '
            f'width="{self.width + 2}" height="{self.y + 2}">{"".join(self.parts)}</svg>'
        )
