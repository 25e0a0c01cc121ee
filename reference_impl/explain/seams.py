"""Which step is to blame for each pair of dimensions that cannot merge.

Blame is handed from operand to result as the steps happen, so a long run keeps no history.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, pairwise, permutations
from operator import mul
from typing import Generic, NamedTuple, TypeVar

from reference_impl.layout.core import Layout, Shape, remembered

S = TypeVar("S")  # a step
Seam = tuple[int, int]  # an outer and an inner dimension, both longer than 1


class Trail(NamedTuple, Generic[S]):
    """Where a layout came from."""

    layout: Layout
    origin: S  # the last step that did more than hand a layout on
    blames: Mapping[Seam, S]  # for every seam, and for gaps that a permutation has taken apart

    @classmethod
    def made_by(cls, step: S, layout: Layout) -> "Trail[S]":
        return cls(layout, step, dict.fromkeys(seams(layout), step))

    def viewed(self, step: S, layout: Layout) -> "Trail[S]":
        """The trail of a view of this tensor."""
        sources = _sources(self.layout, layout)
        kept = {seam: self.blames[source] for seam, source in sources if source in self.blames}
        fresh = {seam: step for seam in seams(layout) if seam not in kept}
        return Trail(layout, step if fresh else self.origin, kept | fresh)

    def followed(self, layout: Layout) -> "Trail[S] | None":
        """The trail of a new tensor, if it has taken the order of its dimensions from this one."""
        if not _takes_order(layout, self.layout):
            return None
        shift = self.layout.rank - layout.rank
        blames = {
            (outer, inner): self.blames.get((outer + shift, inner + shift), self.origin)
            for outer, inner in seams(layout)
        }
        return Trail(layout, self.origin, blames)

    def in_the_way_of(self, shape: Shape) -> list[S]:
        """The steps that keep this from being viewed as `shape`, for the innermost seam first."""
        sizes, strides, _ = self.layout
        before, cuts = list(accumulate(sizes, mul)), set(accumulate(shape, mul))
        steps = []
        for outer, inner in reversed(seams(self.layout)):
            if before[outer] not in cuts:
                steps.append(self.blames[outer, inner])
                if strides[outer] < strides[inner] and (inner, outer) in self.blames:
                    steps.append(self.blames[inner, outer])
        return list(dict.fromkeys(steps)) or [self.origin]


@remembered
def seams(layout: Layout) -> Sequence[Seam]:
    """The neighbouring dimensions that cannot merge."""
    return [seam for seam in pairwise(_long_dims(layout)) if not _merges(layout, *seam)]


def _long_dims(layout: Layout) -> list[int]:
    return [dim for dim, size in enumerate(layout.sizes) if size > 1]


def _merges(layout: Layout, outer: int, inner: int) -> bool:
    return layout.strides[outer] == layout.sizes[inner] * layout.strides[inner]


@remembered
def _sources(parent: Layout, view: Layout) -> Sequence[tuple[Seam, Seam]]:
    """Each pair of a view's dimensions that cannot merge, with the parent's pair behind it."""
    spans = {dim: _walked(parent, view, dim) for dim in _long_dims(view)}
    return [
        ((outer, inner), (spans[outer][-1], spans[inner][0]))
        for outer, inner in permutations(spans, 2)
        if spans[outer] and spans[inner] and not _merges(view, outer, inner)
        if (outer, inner) in seams(view) or view.strides[outer] > view.strides[inner]
    ]


def _walked(parent: Layout, view: Layout, dim: int) -> list[int]:
    """The parent's dimensions that one of a view's walks along, outermost first."""
    size, stride = view.sizes[dim], view.strides[dim]
    dims = _long_dims(parent)
    if alike := [at for at in dims if parent.strides[at] == stride and parent.sizes[at] >= size]:
        return [min(alike, key=lambda at: abs(parent.rank - at - (view.rank - dim)))]
    return [
        at
        for at in dims
        if parent.strides[at] <= (size - 1) * stride
        and stride < parent.strides[at] * parent.sizes[at]
    ]


@remembered
def _takes_order(result: Layout, operand: Layout) -> bool:
    """Whether the operand has some pair of dimensions out of order as the result has, and none the
    other way round. They line up as in broadcasting."""
    shift, shared = operand.rank - result.rank, False
    for a, b in combinations([dim for dim in _long_dims(result) if dim + shift >= 0], 2):
        first, second = operand.strides[a + shift], operand.strides[b + shift]
        if first and second and first != second:
            swapped = result.strides[a] < result.strides[b]
            if swapped == (first < second):
                shared |= swapped
            elif min(operand.sizes[a + shift], operand.sizes[b + shift]) > 1:
                return False
    return shared
