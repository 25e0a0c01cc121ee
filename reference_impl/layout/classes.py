"""Names for the kinds of layout, used to count coverage and to describe a finding's cause."""

from stridecheck.reference_impl.layout.core import Layout, remembered

LAYOUT_CLASSES = (
    *("contiguous", "permuted", "gapped", "broadcast", "overlapping"),
    *("offset", "0-d", "empty"),
)


@remembered
def classify(layout: Layout) -> tuple[str, ...]:
    """Every class that a layout is in. Only dimensions longer than 1 have a say."""
    sizes, strides, offset = layout
    found = ["offset"] if offset else []
    if not sizes:
        return ("0-d", *found)
    if 0 in sizes:
        return ("empty", *found)
    if layout.is_contiguous():
        return ("contiguous", *found)
    dims = [(stride, size) for size, stride in zip(sizes, strides) if size > 1]
    moving = [dim for dim in dims if dim[0]]
    if len(moving) < len(dims):
        found.append("broadcast")
    innermost_first = sorted(moving)
    if innermost_first != moving[::-1]:
        found.append("permuted")
    reach = 1
    for stride, size in innermost_first:
        if stride != reach:
            found.append("gapped" if stride > reach else "overlapping")
        reach += (size - 1) * stride
    return tuple(dict.fromkeys(found))
