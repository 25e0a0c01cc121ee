"""NumPy's views, and writes through them. docs/targets.md goes through this file."""

from typing import Any

from stridecheck import Target, Unavailable

try:
    import numpy as np  # type: ignore[import-not-found, unused-ignore]
except ImportError:
    raise Unavailable("NumPy is missing: pip install numpy") from None


def owner(x: Any) -> Any:
    return x if x.base is None else owner(x.base)


def view(x: Any, shape: Any) -> Any:
    # NumPy's `view` only changes the dtype. Torch's is also a reshape that may not copy.
    return x.reshape(shape, copy=False) if isinstance(shape, tuple | list) else x.view(shape)


def basic(index: Any) -> Any:
    items = index if isinstance(index, tuple) else (index,)
    if any(isinstance(item, list | bool | np.ndarray) for item in items):
        raise NotImplementedError("NumPy's advanced indexing has rules of its own")
    return items if ... in items else (*items, ...)  # without `...`, x[0] is a copied scalar


AS_THEY_ARE = ["zeros", "full", "ravel", "moveaxis", "diagonal", "broadcast_to", "T", "mT"]

target = Target(
    library=np,
    description="NumPy arrays",
    only_listed_ops=True,
    ops={name: name for name in AS_THEY_ARE}
    | {
        "tensor": "array",
        "view": view,
        "reshape": "reshape",  # as in torch, a view where it can be, and otherwise a copy
        "transpose": "swapaxes",  # NumPy's `transpose` takes every axis, as `permute` does
        "permute": "transpose",
        "unsqueeze": "expand_dims",
        "contiguous": lambda x: np.asarray(x, order="C"),
        "getitem": lambda x, index: x[basic(index)],
        "setitem": lambda x, index, value: x.__setitem__(basic(index), value),
    },
    observers={
        "strides": lambda x: x.strides,
        "offset": lambda x: x.ctypes.data - owner(x).ctypes.data,
        "contiguous": lambda x: x.flags.c_contiguous,
        "storage": lambda x: id(owner(x)),
    },
    strides_in_bytes=True,
    errors={np.exceptions.AxisError: IndexError, ValueError: RuntimeError},
    not_promised=("raises", "error-type", "cosmetic"),  # it takes x[::-1], for one
)
