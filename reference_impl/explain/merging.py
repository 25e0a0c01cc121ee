"""Why two dimensions cannot merge, and what to write instead."""

from itertools import accumulate, pairwise
from operator import mul

from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.explain.notes import Fix, amount
from stridecheck.reference_impl.explain.seams import seams
from stridecheck.reference_impl.explain.spelling import Spelt
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.reshape import CannotMerge, view


def arithmetic(refusal: CannotMerge, name: str) -> list[str]:
    (sizes, strides, _), outer, inner = refusal.layout, refusal.outer, refusal.inner
    return [
        f"{name} has shape {sizes} and strides {strides}.",
        f"Shape {refusal.shape} needs dimensions {outer} and {inner} to merge, and they cannot.",
        f"That takes stride[{outer}] == size[{inner}] * stride[{inner}], but {strides[outer]} != "
        f"{sizes[inner]} * {strides[inner]} = {sizes[inner] * strides[inner]}.",
    ]


def fixes(refusal: CannotMerge, call: Spelt, dtype: DType) -> list[Fix]:
    x, wanted = call.operand, call.arguments or _arguments(refusal.shape)
    copy = f"copies {amount(refusal.layout.numel, dtype)}"
    found = [
        Fix(f"{x}.reshape({wanted})", f"{copy}; later writes do not reach the original"),
        Fix(f"{x}.contiguous().view({wanted})", f"{copy}, the same"),
    ]
    if near := _nearer_view(refusal.layout, refusal.shape):
        strides = view(refusal.layout, near).strides
        cost = f"copies nothing: the nearest shape that is a view, with strides {strides}"
        found.append(Fix(f"{x}.view({_arguments(near)})", cost))
    return found


def dead_end(refusal: CannotMerge) -> list[str]:
    if _nearer_view(refusal.layout, refusal.shape):
        return []
    return [f"No view of it gets nearer to shape {refusal.shape}, so only a copy will do."]


def _nearer_view(layout: Layout, shape: Shape) -> Shape | None:
    """`shape`, cut wherever the layout cannot merge, unless the tensor has that shape already."""
    before = list(accumulate(layout.sizes, mul))
    cuts = sorted({1, *accumulate(shape, mul), *(before[outer] for outer, _ in seams(layout))})
    if {1, *before} == set(cuts) or any(later % earlier for earlier, later in pairwise(cuts)):
        return None
    return tuple(later // earlier for earlier, later in pairwise(cuts))


def _arguments(shape: Shape) -> str:
    return ", ".join(map(str, shape))
