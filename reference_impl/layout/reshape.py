"""The view rule: when another shape can visit the same addresses in the same order."""

from math import prod

from stridecheck.reference_impl.layout.core import Layout, Shape, remembered, replaced, wrap_dim


class CannotMerge(RuntimeError):
    """The new shape needs one stride to cover two dimensions that are not evenly spaced."""

    def __init__(self, layout: Layout, shape: Shape, outer: int, inner: int) -> None:
        super().__init__(layout, shape, outer, inner)
        self.layout = layout
        self.shape = shape
        self.outer = outer
        self.inner = inner  # the next dimension after `outer` that is longer than 1

    def __str__(self) -> str:
        sizes, strides, _ = self.layout
        outer, inner = self.outer, self.inner
        return (
            f"shape {sizes} with strides {strides} cannot be viewed as {self.shape}: "
            f"dimensions {outer} and {inner} would have to merge, but stride[{outer}] is "
            f"{strides[outer]} and size[{inner}] * stride[{inner}] is "
            f"{sizes[inner]} * {strides[inner]} = {sizes[inner] * strides[inner]}"
        )


@remembered
def infer_shape(shape: Shape, numel: int) -> Shape:
    """A shape for `numel` elements. One size may be -1, which stands for whatever is left."""
    if shape and min(shape) < -1:
        raise RuntimeError(f"shape {shape} has a size below -1")
    if shape.count(-1) > 1:
        raise RuntimeError(f"shape {shape} has more than one -1")
    inferred = shape
    if -1 in shape:
        known = -prod(shape)
        if known == 0:
            raise RuntimeError(f"the -1 in shape {shape} cannot be worked out beside a 0")
        inferred = replaced(shape, shape.index(-1), numel // known)
    if prod(inferred) != numel:
        raise RuntimeError(f"shape {shape} cannot hold exactly {numel} elements")
    return inferred


def view(layout: Layout, shape: Shape) -> Layout:
    """Cut the dimensions into runs of evenly spaced elements. The new shape may divide each run
    as it likes, but no new dimension may cross from one run into the next."""
    shape = infer_shape(shape, prod(layout.sizes))
    if 0 in shape:
        return layout if shape == layout.sizes else Layout.contiguous(shape, layout.offset)
    left = list(runs(layout))
    first, length, step = left.pop()
    strides = []
    covered = 1
    for size in shape[::-1]:
        # A new dimension of size 1 stays with the run on its right.
        while size != 1 and covered == length:
            first, length, step = left.pop()
            covered = 1
        strides.append(covered * step)
        covered *= size
        if covered > length:
            inner = next(dim for dim in range(first, layout.rank) if layout.sizes[dim] != 1)
            raise CannotMerge(layout, shape, first - 1, inner)
    return Layout(shape, tuple(strides[::-1]), layout.offset)


@remembered
def runs(layout: Layout) -> tuple[tuple[int, int, int], ...]:
    """The first dimension, number of elements and spacing of each run, outermost first.

    A dimension joins the run on its right if it has size 1, or if its stride spans that run.
    """
    sizes, strides, _ = layout
    found = []
    length, step = 1, strides[-1] if strides else 1
    for dim in range(len(sizes) - 1, -1, -1):
        if sizes[dim] != 1 and strides[dim] != length * step:
            found.append((dim + 1, length, step))
            length, step = 1, strides[dim]
        length *= sizes[dim]
    found.append((0, length, step))
    return tuple(found[::-1])


def flattened(sizes: Shape, start_dim: int, end_dim: int) -> Shape:
    """The shape with a range of dimensions merged into one. A 0-d tensor becomes 1-d."""
    start, end = wrap_dim(start_dim, len(sizes)), wrap_dim(end_dim, len(sizes))
    if start > end:
        raise RuntimeError(f"cannot flatten from dimension {start} back to dimension {end}")
    return (*sizes[:start], prod(sizes[start : end + 1]), *sizes[end + 1 :])


def unflattened(sizes: Shape, dim: int, parts: Shape) -> Shape:
    """The shape with one dimension divided into `parts`, of which one may be -1."""
    if not parts:
        raise RuntimeError("a dimension cannot be unflattened into no dimensions")
    dim = wrap_dim(dim, len(sizes))
    if not sizes:
        raise RuntimeError("a 0-d tensor has no dimension to unflatten")
    return replaced(sizes, dim, *infer_shape(parts, sizes[dim]))
