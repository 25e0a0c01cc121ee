"""Look at a target's tensors, through whichever observers it has."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache, partial, reduce
from itertools import pairwise
from math import prod
from operator import iadd
from typing import Any, NamedTuple

from conformance.checking.subject import Subject
from conformance.loading import adapter_fault
from conformance.observers import USUAL
from reference_impl.dtypes import DTYPES
from reference_impl.layout import Shape
from reference_impl.program.interpret import Scope
from reference_impl.program.trace import Sight, Snapshot

PICTURED = 4096  # elements, beyond which a tensor is not kept for the report's picture
_AT_ONCE = 8192  # values, as Python objects: many more would not stay in the processor's cache

Glance = Callable[[Any, Snapshot], bool]


class Seen(NamedTuple):
    """A target's tensor, kept for the report."""

    shown: Snapshot
    storage: int | None
    memory: list[Any] | None


def look(subject: Subject, aspect: str, x: Any, dtype: str) -> Any:
    """One aspect, in the reference's terms. None if it is not shown; a text if looking raised."""
    try:
        return _observe(subject, aspect, x, dtype)
    except Exception as error:
        if subject.is_unsupported(None, error):
            return None
        if aspect in subject.target.observers and subject.raised_at_home(error):
            raise adapter_fault(subject.loaded.name, error) from None
        return f"{type(error).__name__}: {error}"


def keep(subject: Subject, sights: Sequence[Sight], scope: Scope) -> tuple[tuple[str, Seen], ...]:
    """As much of the target's side as can be shown in a picture."""
    kept = {}
    numbers: dict[Hashable, int] = {}
    for name, expected, storage, _ in sights:
        if storage is None or name not in scope:
            continue
        subject.pulse.renew()
        see = partial(_attempt, subject, x=scope[name], dtype=expected.dtype)
        small = storage.nbytes() <= PICTURED * DTYPES[expected.dtype].itemsize
        sound = see("shape") == expected.shape and len(expected.values) <= PICTURED
        shown = Snapshot._make(
            see(aspect) if aspect != "values" or sound else None for aspect in Snapshot._fields
        )
        key = see("storage")
        number = None if key is None else numbers.setdefault(key, len(numbers))
        if shown.shape is not None:
            kept[name] = Seen(shown, number, see("memory") if small and sound else None)
    return tuple(kept.items())


@lru_cache(maxsize=4)
def glance_for(subject: Subject) -> Glance:
    """A quick test that a tensor shows exactly a snapshot. If it fails or raises, `look`."""
    see = subject.observers
    usual = all(see[aspect] is USUAL[aspect][0] for aspect in Snapshot._fields)
    if usual and not subject.target.strides_in_bytes:
        return _glance_as_torch
    aspects = [(at, aspect) for at, aspect in enumerate(Snapshot._fields) if see[aspect]]
    return lambda x, expected: all(
        _observe(subject, aspect, x, expected.dtype) == expected[at] for at, aspect in aspects
    )


def _glance_as_torch(x: Any, expected: Snapshot) -> bool:
    """The usual observers in one call, since a run spends more time here than anywhere else."""
    shape, dtype, strides, offset, contiguous, bits, values = expected
    if not (
        x.shape == shape
        and _dtype_name(x.dtype) == dtype
        and x.stride() == strides
        and x.storage_offset() == offset
        and x.is_contiguous() == contiguous
        and (x.is_conj(), x.is_neg()) == bits
    ):
        return False
    return _holds(x, shape, values, 0) if len(values) > _AT_ONCE else _flat(x, shape) == values


def _flat(x: Any, shape: Shape) -> list[Any]:
    flat: list[Any] = x.tolist() if shape else [x.tolist()]
    for _ in shape[1:]:
        flat = reduce(iadd, flat, [])
    return flat


def _holds(x: Any, shape: Shape, values: list[Any], start: int) -> bool:
    """Whether a large tensor holds the values from `start` on. It is read a piece at a time."""
    row = prod(shape[1:])
    if row > _AT_ONCE:
        return all(_holds(x[at], shape[1:], values, start + at * row) for at in range(shape[0]))
    cuts = [*range(0, shape[0], _AT_ONCE // row), shape[0]]
    return all(
        _flat(x[low:high], shape) == values[start + low * row : start + high * row]
        for low, high in pairwise(cuts)
    )


@cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def _observe(subject: Subject, aspect: str, x: Any, dtype: str) -> Any:
    observer = subject.observers[aspect]
    value = observer(x) if observer else None
    if aspect in ("shape", "strides", "bits") and value is not None:
        value = tuple(value)
    return subject.in_elements(value, dtype) if aspect in ("strides", "offset") else value


def _attempt(subject: Subject, aspect: str, x: Any, dtype: str) -> Any:
    try:
        return _observe(subject, aspect, x, dtype)
    except Exception:
        return None
