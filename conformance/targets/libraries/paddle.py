"""PaddlePaddle on the CPU.

Left out, since Paddle means something else by them: `expand`, `broadcast_to`, `split` and `chunk`
copy, `transpose_` takes a permutation, `copy_` takes its source's shape, `equal` is elementwise,
and `clamp_` takes only scalar bounds.
"""

from importlib import import_module
from typing import Any

from stridecheck import Target, Unavailable

try:
    paddle: Any = import_module("paddle")
except ImportError:
    raise Unavailable("Paddle is missing: pip install paddlepaddle") from None

paddle.disable_signal_handler()  # it can deadlock, which would turn a crash into a hang


def as_strided(x: Any, size: Any, stride: Any, offset: int | None = None) -> Any:
    # Paddle counts the offset in bytes, and its default is 0 where torch's is that of x.
    return x.as_strided(size, stride, x.offset if offset is None else offset * x.element_size())


def reshape(x: Any, shape: Any) -> Any:
    if 0 in shape:
        raise NotImplementedError("to Paddle, a size of 0 means the size that is there")
    return x.reshape(shape)


def unless_empty(dims: Any) -> Any:
    if dims in ((), []):
        raise NotImplementedError("to Paddle, no dimensions means all of them")
    return dims


def unless_mixed(index: Any) -> Any:
    kinds = {type(item) for item in (index if isinstance(index, tuple) else [index])}
    if bool in kinds or (int in kinds and kinds & {list, paddle.Tensor}):
        raise NotImplementedError("Paddle follows NumPy, where this index means something else")
    return index


AS_THEY_ARE = """
    arange tensor view view_as transpose permute t T mT swapaxes moveaxis unsqueeze flatten
    unflatten narrow unbind split_with_sizes diagonal unfold detach view_as_real view_as_complex
    fill_ zero_ add_ sub_ mul_ clone neg cat stack flip roll repeat index_select
    masked_select select_scatter slice_scatter diagonal_scatter
"""

target = Target(
    library=paddle,
    description="PaddlePaddle on the CPU",
    only_listed_ops=True,
    ops={name: name for name in AS_THEY_ARE.split()}
    | {
        "as_strided": as_strided,
        "reshape": reshape,
        "squeeze": lambda x, dims=None: x.squeeze(unless_empty(dims)),
        "squeeze_": lambda x, dims=None: x.squeeze_(unless_empty(dims)),
        "getitem": lambda x, index: x[unless_mixed(index)],
        "setitem": lambda x, index, value: x.__setitem__(unless_mixed(index), value),
    },
    observers={
        "offset": lambda x: x.offset // x.element_size(),
        "storage": lambda x: x.data_ptr() - x.offset if x.size else None,
        "contiguous": None,  # Paddle's also asks about the strides of dimensions of size 1
    },
    # Its copies are always row-major, and it checks fewer arguments than torch does.
    not_promised=("stride", "raises", "error-type", "cosmetic"),
)
