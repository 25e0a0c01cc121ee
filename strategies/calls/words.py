"""A layout in words, and as the line of torch that gives it to a tensor."""

from collections.abc import Iterator

from stridecheck.strategies.calls.arrangement import Arrangement


def in_words(laid: Arrangement) -> str:
    """Completes "x is ..."."""
    return " and ".join(_phrases(laid)) or "packed"


def _phrases(laid: Arrangement) -> Iterator[str]:
    if "permuted" in laid:
        yield "channels-last" if _format(laid) else "transposed" if _swap(laid) else "permuted"
    if "negative" in laid:
        yield "lazily negated"
    elif "gapped" in laid:
        yield "gapped"
    for dim in laid["padded"][::2]:
        yield f"padded after each slice of dimension {dim}"
    if "offset" in laid and "negative" not in laid:
        yield f"offset by {laid.layout.offset:,} element" + "s" * (laid.layout.offset != 1)
    if dims := laid["expanded"]:
        yield f"expanded along dimension{'s' * (len(dims) > 1)} {', '.join(map(str, dims))}"
    for dim, stride in zip(laid["overlapping"][::2], laid["overlapping"][1::2]):
        yield (
            "in overlapping windows " * laid.overlaps + f"of stride {stride} along dimension {dim}"
        )
    if strides := laid["size_one"]:
        yield f"of stride {', '.join(map(str, strides))} where its size is 1"
    if "conjugate" in laid:
        yield "lazily conjugated"
    for dim in laid["far"]:
        yield f"spread along dimension {dim}, past a 32-bit index"
    if "shared" in laid:
        yield "in the memory that it shares"


def in_torch(name: str, laid: Arrangement) -> str:
    """An expression for the packed tensor `name` in this layout."""
    if "conjugate" in laid:
        return f"{in_torch(f'{name}.conj().resolve_conj()', laid.without('conjugate'))}.conj()"
    if "negative" in laid:
        pairs = laid.without("negative").without("gapped").without("offset")
        return f"{in_torch(f'torch.complex({name}, -{name})', pairs)}.conj().imag"
    if dims := laid["expanded"]:
        shape = tuple(1 if dim in dims else size for dim, size in enumerate(laid.shape))
        rest = Arrangement(shape, laid.without("expanded").without("size_one").traits)
        return f"{in_torch(once(name, laid), rest)}.expand({laid.shape})"
    if laid.names == ("permuted",):
        return name + _permuting(laid)
    if not laid.traits:
        return f"{name}.contiguous()"
    shape, strides, offset = laid.layout
    if not offset:
        return f"{name}.new_empty_strided({shape}, {strides}).copy_({name})"
    storage = f"{name}.new_empty({laid.layout.extent})"
    return f"{storage}.as_strided({shape}, {strides}, {offset}).copy_({name})"


def once(name: str, laid: Arrangement) -> str:
    """An expression for the elements that an expanded layout repeats."""
    dims = laid["expanded"]
    index = ", ".join(":1" if dim in dims else ":" for dim in range(max(dims, default=-1) + 1))
    return f"{name}[{index}]" if dims else name


def _permuting(laid: Arrangement) -> str:
    if memory_format := _format(laid):
        return f".contiguous(memory_format=torch.{memory_format})"
    if swap := _swap(laid):
        there = back = ".t()" if len(laid.shape) == 2 else f".transpose{swap}"
    else:
        there = f".permute{laid.order}"
        back = f".permute{tuple(map(laid.order.index, range(len(laid.shape))))}"
    return f"{there}.contiguous(){back}"


def _format(laid: Arrangement) -> str | None:
    return {(0, 2, 3, 1): "channels_last", (0, 2, 3, 4, 1): "channels_last_3d"}.get(laid.order)


def _swap(laid: Arrangement) -> tuple[int, ...] | None:
    moved = tuple(at for at, dim in enumerate(laid.order) if at != dim)
    return moved if len(moved) == 2 else None
