"""Layouts for the same bytes, read as elements of another width."""

from stridecheck.reference_impl.layout.core import Layout


def rescale(layout: Layout, old_width: int, new_width: int) -> Layout:
    """The last dimension takes up the change of width, so its elements must be adjacent. Its
    size, the other strides and the offset are all counted afresh, and must come out whole."""
    if old_width == new_width:
        return layout
    sizes, strides, offset = layout
    if not sizes:
        raise RuntimeError("a 0-d tensor has no dimension to take up a change of element width")
    if strides[-1] != 1:
        raise RuntimeError(f"to change element width the last stride must be 1, not {strides[-1]}")

    def recount(what: str, count: int) -> int:
        if count * old_width % new_width:
            raise RuntimeError(
                f"{what} is {count} * {old_width} bytes, which is not a multiple of {new_width}"
            )
        return count * old_width // new_width

    return Layout(
        (*sizes[:-1], recount("the last size", sizes[-1])),
        (*[recount("a stride", stride) for stride in strides[:-1]], 1),
        recount("the offset", offset),
    )


def as_pairs(layout: Layout) -> Layout:
    """Each complex element becomes a last dimension of two: real, then imaginary."""
    sizes, strides, offset = layout
    return Layout((*sizes, 2), (*[2 * stride for stride in strides], 1), 2 * offset)


def from_pairs(layout: Layout) -> Layout:
    """The reverse: each pair must be adjacent, and start at an even address."""
    sizes, strides, offset = layout
    if sizes[-1:] != (2,) or strides[-1] != 1:
        raise RuntimeError(
            f"shape {sizes} with strides {strides} does not end in size 2 with stride 1"
        )
    if offset % 2 or any(stride % 2 and size != 1 for size, stride in zip(sizes, strides[:-1])):
        raise RuntimeError(f"strides {strides} from offset {offset} reach an odd address")
    return Layout(sizes[:-1], tuple([stride // 2 for stride in strides[:-1]]), offset // 2)
