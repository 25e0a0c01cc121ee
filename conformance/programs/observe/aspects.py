"""The aspects of a tensor: how each is read, how it is compared, and what kind a difference is.

A new aspect is a field of `Observation`, an observer, and a row of this table.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from stridecheck.conformance.targets import observers
from stridecheck.conformance.targets.target import Function
from stridecheck.reference_impl.observation import Observation

# Given the expected tensor and an unequal reading: the kind, or None where it means nothing.
Judge = Callable[[Observation, Any], str | None]


class Aspect(NamedTuple):
    usual: tuple[Function, ...]  # the observers to try, in order, unless a target has its own
    judge: Judge | None  # None for what means something only between two tensors
    wording: str  # for a finding, with a {} for each variable
    sequence: bool = False  # a target may give any sequence, and it is read as a tuple
    address: bool = False  # a target may count it in bytes


def _always(kind: str) -> Judge:
    return lambda expected, got: kind


def _values(expected: Observation, got: Any) -> str | None:
    return _elements(expected.values, got) if len(got) == len(expected.values) else "value"


def _memory(expected: Observation, got: Any) -> str | None:
    """How much storage lies behind a tensor is not promised, so only the common part counts."""
    return _elements(expected.memory or [], got)


def _elements(wanted: Sequence[Any], got: Any) -> str | None:
    return "value" if isinstance(got, str) or not all(map(_same, wanted, got)) else None


def _same(wanted: Any, got: Any) -> bool:
    return bool(wanted is None or wanted == got or (wanted != wanted and got != got))


def _offset(expected: Observation, got: Any) -> str:
    return "stride" if expected.values else "cosmetic"


def _strides(expected: Observation, got: Any) -> str:
    dims = zip(expected.shape, expected.strides, got)
    moved = len(got) != len(expected.strides) or any(size > 1 and a != b for size, a, b in dims)
    return "stride" if expected.values and moved else "cosmetic"


ASPECTS = {
    "shape": Aspect((observers.shape,), _always("shape"), "shape of {}", sequence=True),
    "dtype": Aspect((observers.dtype,), _always("shape"), "dtype of {}"),
    "strides": Aspect((observers.strides,), _strides, "strides of {}", sequence=True, address=True),
    "offset": Aspect((observers.offset,), _offset, "offset of {}", address=True),
    "contiguous": Aspect((observers.contiguous,), _always("stride"), "whether {} is contiguous"),
    "bits": Aspect(
        (observers.bits,), _always("stride"), "conjugate and negative bits of {}", sequence=True
    ),
    "values": Aspect((observers.values, observers.values_one_by_one), _values, "values of {}"),
    "storage": Aspect((observers.storage,), None, "whether {} and {} share storage"),
    "memory": Aspect((observers.memory,), _memory, "the whole storage of {}"),
}
