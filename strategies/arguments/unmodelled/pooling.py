"""Pooling and resampling."""

from functools import partial

from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.arguments.unmodelled.subjects import (
    FLOATS,
    dtype_among,
    fused,
    scrambled,
    subject,
)
from stridecheck.strategies.draft import Draft

_LONGEST = {1: 40, 2: 18, 3: 7}  # a compiler unrolls small windows, and loops over large ones


def maps(d: Draft, dims: int) -> Tensor:
    """A batch, its channels, and `dims` dimensions of space."""
    if not d.one_in(2):
        return subject(d, (dims + 2,))
    shape = (d.between(1, 2), d.between(1, 3), *(d.between(2, _LONGEST[dims]) for _ in range(dims)))
    return fused(d, scrambled(d, shape, dtype_among(d, FLOATS)))


def _windows(d: Draft, dims: int, indices: bool) -> Call:
    x = maps(d, dims)
    kernel = tuple(d.between(1, size if d.one_in(3) else min(size, 3)) for size in x.shape[2:])
    options: dict[str, int] = {"return_indices": True} if indices and not d.one_in(3) else {}
    if d.one_in(2):
        options["stride"] = d.between(1, 2)
    if min(kernel) > 1 and d.one_in(3):
        options["padding"] = 1
    return call(x, kernel, **options | ({"ceil_mode": True} if d.one_in(5) else {}))


def _adaptive(d: Draft, dims: int, indices: bool) -> Call:
    """Where the new size divides the old, the windows are regular and another path is taken."""
    x = maps(d, dims)
    regular = not d.one_in(3)
    sizes = [[n for n in (1, 2, 3, 4) if size % n == 0 or not regular] for size in x.shape[2:]]
    options = {"return_indices": True} if indices and not d.one_in(3) else {}
    return call(x, tuple(map(d.pick, sizes)), **options)


for _dims in _LONGEST:
    for _kind in ("max", "avg"):
        for _prefix, _draw in (("", _windows), ("adaptive_", _adaptive)):
            arguments(f"nn.functional.{_prefix}{_kind}_pool{_dims}d", weight=1 + (_dims == 2))(
                partial(_draw, dims=_dims, indices=_kind == "max")
            )


@arguments("nn.functional.interpolate")
def interpolate(d: Draft) -> Call:
    x = maps(d, 2)
    return call(x, (d.between(1, 6), d.between(1, 6)), mode=d.pick(("nearest", "bilinear")))
