"""How to look at a tensor that is spelled as in torch. Repro scripts hold copies of these."""

from collections.abc import Hashable
from itertools import product
from typing import Any


def shape(x: Any) -> tuple[int, ...]:
    return tuple(x.shape)


def dtype(x: Any) -> str:
    return str(x.dtype).rpartition(".")[2]


def strides(x: Any) -> tuple[int, ...]:
    return tuple(x.stride())


def offset(x: Any) -> int:
    return int(x.storage_offset())


def contiguous(x: Any) -> bool:
    return bool(x.is_contiguous())


def bits(x: Any) -> tuple[bool, bool]:
    return x.is_conj(), x.is_neg()


def values(x: Any) -> list[Any]:
    flat = [x.tolist()]
    while flat and isinstance(flat[0], list):
        flat = flat[0] if len(flat) == 1 else [item for row in flat for item in row]
    return flat


def values_one_by_one(x: Any) -> list[Any]:
    return [x[index].item() for index in product(*map(range, x.shape))]


def storage(x: Any) -> Hashable:
    # A torch storage is one object for as long as it lives. Its address is 0 if meta or empty.
    found = x.untyped_storage()
    return found if type(found).__module__.startswith("torch.") else found.data_ptr() or None


def memory(x: Any) -> list[Any]:
    return values(x.as_strided((x.untyped_storage().nbytes() // x.element_size(),), (1,), 0))


def write_shows(x: Any, other: Any, rank: int, read: Any, write: Any) -> bool:
    """Whether a write to the first element of `x` shows in `other`. The write is undone."""
    first, old, before = (0,) * rank, read(x)[0], read(other)
    write(x, first, type(old)(not old))
    changed = bool(read(other) != before)
    write(x, first, old)
    return changed
