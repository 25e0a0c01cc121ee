"""Which step is to blame for each pair of dimensions that cannot merge.

Blame is handed from operand to result as the steps happen, so a long run keeps no history.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, pairwise, permutations
from operator import mul
from typing import Generic, NamedTuple, TypeVar

from stridecheck.reference_impl.layout.core import Layout, Shape, remembered

S = TypeVar("S")  # a step
Seam = tuple[int, int]  # an outer and an inner dimension, both longer than 1
_MOST_BLAMED = 4  # steps for one seam


class Trail(NamedTuple, Generic[S]):
    """Where a layout came from."""

    layout: Layout
    origin: S  # the last step that did more than hand a layout on
    blames: Mapping[Seam, tuple[S, ...]]  # for every seam, and for gaps that a permutation hides

    @classmethod
    def made_by(cls, step: S, layout: Layout) -> "Trail[S]":
        return cls(layout, step, dict.fromkeys(seams(layout), (step,)))

    def viewed(self, step: S, layout: Layout) -> "Trail[S]":
        """The trail of a view of this tensor."""
        blames: dict[Seam, tuple[S, ...]] = {}
        for pair, source in _sources(self.layout, layout):
            cuts = _cuts(self.layout, source, layout, pair)
            if source in self.blames:
                blames[pair] = (*self.blames[source], *[step] * cuts)[:_MOST_BLAMED]
            elif pair in seams(layout):  # a gap that it has turned round is still in the way
                blames[pair] = (step, *self.blames.get(source[::-1], ()))[:_MOST_BLAMED]
            elif _merges(self.layout, *source):
                blames[pair] = (step,)
        blames = dict.fromkeys(seams(layout), (step,)) | blames
        is_new = any(blames[seam][0] is step for seam in seams(layout))
        return Trail(layout, step if is_new else self.origin, blames)

    def followed(self, layout: Layout) -> "Trail[S] | None":
        """The trail of a new tensor, if it has taken the order of its dimensions from this one."""
        if not _takes_order(layout, self.layout):
            return None
        shift = self.layout.rank - layout.rank
        blames = {  # it has no gaps, so only the first step still counts
            (outer, inner): self.blames.get((outer + shift, inner + shift), (self.origin,))[:1]
            for outer, inner in seams(layout)
        }
        return Trail(layout, self.origin, blames)

    def in_the_way_of(self, shape: Shape) -> list[S]:
        """The steps that keep this from being viewed as `shape`, for the innermost seam first."""
        before, cuts = list(accumulate(self.layout.sizes, mul)), set(accumulate(shape, mul))
        crossed = (seam for seam in reversed(seams(self.layout)) if before[seam[0]] not in cuts)
        steps = (step for seam in crossed for step in self.blames[seam])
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


def _cuts(parent: Layout, source: Seam, view: Layout, pair: Seam) -> bool:
    """Whether the view would part these dimensions even if the parent's could merge: its outer
    steps and its inner extent have not grown alike."""
    (outer, inner), (old_outer, old_inner) = pair, source
    step, old_step = view.strides[outer] or 1, parent.strides[old_outer] or 1
    extent = view.sizes[inner] * (view.strides[inner] or 1)
    old_extent = parent.sizes[old_inner] * (parent.strides[old_inner] or 1)
    return step * old_extent != old_step * extent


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
