"""Why two dimensions cannot merge, which step made it so, and what to write instead."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import mul

from reference_impl.dtypes import DType
from reference_impl.explain.notes import Fix, amount
from reference_impl.layout import Layout, Shape
from reference_impl.layout.reshape import CannotMerge, view


@dataclass(frozen=True)
class History:
    """A tensor's layout, the step that gave it, and the history of that step's operand."""

    layout: Layout
    step: str | None  # None for a tensor that was handed to us
    parent: "History | None" = None
    copied: bool = False


def arithmetic(refusal: CannotMerge, name: str) -> list[str]:
    (sizes, strides, _), outer, inner = refusal.layout, refusal.outer, refusal.inner
    return [
        f"{name} has shape {sizes} and strides {strides}.",
        f"Shape {refusal.shape} needs dimensions {outer} and {inner} to merge, and they cannot.",
        f"That takes stride[{outer}] == size[{inner}] * stride[{inner}], but {strides[outer]} != "
        f"{sizes[inner]} * {strides[inner]} = {sizes[inner] * strides[inner]}.",
    ]


def cause(refusal: CannotMerge, history: History) -> list[str]:
    """Follow the two dimensions back to where they could last merge or, if they never could, to
    the step that swapped them."""
    pair = (refusal.outer, refusal.inner)
    swap = None
    while history.parent:
        outer, inner = (_source_dim(history, history.parent.layout, dim) for dim in pair)
        if outer is None or inner is None or outer == inner:
            break
        if outer < inner and _merge(history.parent.layout, outer, inner):
            return [f"The cause is {history.step}"]
        if swap is None and (outer < inner) != (pair[0] < pair[1]):
            swap = history
        pair, history = (outer, inner), history.parent
    step = (swap or history).step
    return [f"The cause is {step}"] if step else []


def _source_dim(history: History, parent: Layout, dim: int) -> int | None:
    """The operand's dimension that this one walks along."""
    if history.copied:  # a copy keeps the order of its operand's strides
        return dim if parent.sizes == history.layout.sizes else None
    stride = history.layout.strides[dim]
    for at, (size, step) in enumerate(zip(parent.sizes, parent.strides)):
        if size > 1 and (stride == step or (step < stride < size * step and stride % step == 0)):
            return at
    return None


def _merge(layout: Layout, outer: int, inner: int) -> bool:
    sizes, strides, _ = layout
    dims = [dim for dim in range(outer, inner + 1) if sizes[dim] != 1]
    return all(strides[a] == sizes[b] * strides[b] for a, b in pairwise(dims))


def fixes(refusal: CannotMerge, name: str, dtype: DType) -> list[Fix]:
    wanted, near = _arguments(refusal.shape), nearest_view(refusal.layout, refusal.shape)
    copy = f"copies {amount(refusal.layout.numel, dtype)}"
    return [
        Fix(f"{name}.reshape({wanted})", f"{copy}; later writes do not reach {name}"),
        Fix(f"{name}.contiguous().view({wanted})", f"{copy}, the same"),
        Fix(
            f"{name}.view({_arguments(near)})",
            f"copies nothing: a view with strides {view(refusal.layout, near).strides}",
        ),
    ]


def nearest_view(layout: Layout, shape: Shape) -> Shape:
    """`shape`, cut wherever the layout cannot merge. If the cuts do not divide its sizes, the
    flattest shape that is a view."""
    dims = [dim for dim, size in enumerate(layout.sizes) if size != 1]
    before = list(accumulate(layout.sizes, mul))
    needed = {1, layout.numel, *(before[a] for a, b in pairwise(dims) if not _merge(layout, a, b))}
    cuts = sorted(needed.union(accumulate(shape, mul)))
    if any(later % earlier for earlier, later in pairwise(cuts)):
        cuts = sorted(needed)
    return tuple(later // earlier for earlier, later in pairwise(cuts))


def _arguments(shape: Shape) -> str:
    return ", ".join(map(str, shape))
