"""What a torch function may do to layouts and memory, going by its name."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any


class Role(Enum):
    MAY_COPY = auto()  # and is a view if it can be
    RESTRIDES = auto()  # changes its operand's layout in place
    WRITES = auto()  # to its first operand
    OWN_ORDER = auto()  # its result is out of order whatever its operands are
    OTHER = auto()


_NAMES = {
    Role.MAY_COPY: r"reshape|reshape_as|flatten|ravel|contiguous",
    Role.RESTRIDES: r"(t|transpose|swap(dims|axes)|(un)?squeeze|as_strided|resize(_as)?|set)_",
    Role.OTHER: r"(requires_grad|detach|share_memory|rename)_",
    Role.WRITES: r".*[^_]_|__setitem__|__i(add|sub|mul|.*div|mod|pow|and|x?or|[lr]shift)__",
    Role.OWN_ORDER: r"linalg_(?!.*norm|cross).*|inverse|cholesky.*|svd|qr|nonzero|argwhere|stft"
    r"|lstm|gru|rnn_.*|multi_head_attention_forward",
}


@lru_cache(maxsize=4096)
def name_and_role(function: Any) -> tuple[str, Role]:
    name = str(getattr(function, "__name__", "an op")).partition(".")[0]
    if name == "__get__":  # a property, such as `T`
        name = getattr(function.__self__, "__name__", name)
    role = next((role for role, names in _NAMES.items() if re.fullmatch(names, name)), Role.OTHER)
    return {"__getitem__": "indexing", "__setitem__": "assignment"}.get(name, name), role
