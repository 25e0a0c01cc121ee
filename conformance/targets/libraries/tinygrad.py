"""tinygrad. Its tensors are lazy and have no strides, so shapes, dtypes and values are checked.

Writes are left out. Every movement is a view to tinygrad, even `flip` and a `reshape` that torch
must copy for, so what a write reaches differs by design.
"""

import shutil
from importlib import import_module
from typing import Any

from stridecheck import Target, Unavailable

try:
    tinygrad: Any = import_module("tinygrad")
except ImportError:
    raise Unavailable("tinygrad is missing: pip install tinygrad") from None

DEVICE = "CPU" if shutil.which("clang") else "PYTHON"
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"]
AS_THEY_ARE = """
    reshape transpose permute unsqueeze flatten unflatten expand diagonal unfold split chunk
    flip roll repeat gather detach contiguous neg abs
"""


def dtype(x: Any) -> str:
    return next(
        (name for name in DTYPES if getattr(tinygrad.dtypes, name) == x.dtype), str(x.dtype)
    )


def squeeze(x: Any, dims: Any = None) -> Any:
    if dims is not None and len(dims) != 1:
        raise NotImplementedError("tinygrad squeezes one dimension, or all")
    return x.squeeze(*dims or ())


def getitem(x: Any, index: Any) -> Any:
    items = index if isinstance(index, tuple) else (index,)
    arrays = [item for item in items if isinstance(item, list | tinygrad.Tensor)]
    scalars = [item for item in items if type(item) is int or getattr(item, "shape", None) == ()]
    if (arrays and scalars) or any(type(item) is bool for item in items):
        raise NotImplementedError("tinygrad has rules of its own for this index")
    return x[index]


ADAPTED: dict[str, Any] = {
    # A scalar belongs to no device until it is cloned, and reading it would need clang.
    "tensor": lambda data, dtype: tinygrad.Tensor(data, dtype=dtype).clone(DEVICE),
    "squeeze": squeeze,
    "getitem": getitem,
    "cat": lambda tensors, dim=0: tinygrad.Tensor.cat(*tensors, dim=dim),
    "stack": lambda tensors, dim=0: tinygrad.Tensor.stack(*tensors, dim=dim),
    "argmax": lambda x, dim=None, keepdim=False: x.argmax(dim, keepdim).cast("int64"),
}

target = Target(
    library=tinygrad,
    description="tinygrad",
    only_listed_ops=True,
    ops={name: name for name in AS_THEY_ARE.split()} | ADAPTED,
    constants={name: getattr(tinygrad.dtypes, name) for name in DTYPES},
    context=lambda: tinygrad.Context(DEV=DEVICE),
    observers={"dtype": dtype},
    not_promised=("raises", "error-type", "cosmetic"),  # it takes x[::-1], for one
    timeout=60,
    environment={"DEV": DEVICE},
)
