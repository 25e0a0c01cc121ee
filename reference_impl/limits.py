"""How large a case may be, and the mode that works on layouts without allocating."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from stridecheck.reference_impl.errors import BadInput

MAX_ELEMENTS = 10_000_000
MAX_TOTAL_ELEMENTS = 200_000_000
MAX_STEPS = 10_000
MAX_TENSORS = 100_000  # a split makes many in one step
MAX_RANK = 64
MAX_NESTING = 32  # of tuples and lists in an argument
MAX_INTEGER_BITS = 128  # past int64, so that a case can show an overflow

_largest_kept: ContextVar[int | None] = ContextVar("largest_kept", default=None)


@contextmanager
def layouts_only(above: int = 4096) -> Iterator[None]:
    """Track tensors of more than `above` elements by layout alone, whatever their size."""
    token = _largest_kept.set(above)
    try:
        yield
    finally:
        _largest_kept.reset(token)


def may_hold(elements: int) -> bool:
    """Whether to compute this many values. Past the limit, refuse before allocating."""
    largest = _largest_kept.get()
    if largest is not None:
        return elements <= largest
    if elements > MAX_ELEMENTS:
        check_elements(elements)
    return True


def check_elements(elements: int) -> None:
    if elements > MAX_ELEMENTS:
        raise BadInput(f"a tensor of {elements:,} elements is past the limit of {MAX_ELEMENTS:,}")
