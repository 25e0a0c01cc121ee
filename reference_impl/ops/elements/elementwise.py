"""Run a kernel over operands: promote, broadcast, lay the result out, and write it."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.casting import cast, cast_number
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.pointwise import broadcast_shape, result_layout, stretched
from stridecheck.reference_impl.memory import allocate
from stridecheck.reference_impl.ops.elements.copying import (
    converted,
    refuse_broadcast,
    refuse_overlap,
    refuse_to_grow,
    resize,
    resolved,
    stopping_halfway,
    write_back,
    write_each,
)
from stridecheck.reference_impl.ops.elements.kernels import Compute, Kernel
from stridecheck.reference_impl.ops.parsing import tensor_argument
from stridecheck.reference_impl.promotion import Operand, check_can_hold
from stridecheck.reference_impl.storage import Storage, all_known
from stridecheck.reference_impl.strided import Tensor

_POINT = Layout((), ())


def zero_dim(value: Any, dtype: DType) -> Tensor:
    """A tensor of one value, which is already of `dtype`."""
    return Tensor(Storage(dtype.itemsize, dtype.encode([value])), _POINT, dtype)


def on_known_values(kernel: Kernel) -> Kernel:
    def checked(dtype: DType) -> Compute:
        compute = kernel(dtype)

        def run(*columns: list[Any]) -> list[Any]:
            if not all(all_known(column) for column in columns):
                raise Unspecified(Why.UNKNOWN_VALUE)
            return compute(*columns)

        return run

    return checked


def elementwise(
    kernel: Kernel,
    operands: Sequence[Operand],
    dtype: DType,
    out: Tensor | None = None,
    result: DType | None = None,
    resizes_last: bool = False,
) -> Tensor:
    """Compute in `dtype`. The kernel gives that dtype too, unless `result` names another."""
    tensors = [
        resolved(x) if isinstance(x, Tensor) else zero_dim(cast_number(x, dtype), dtype)
        for x in operands
    ]
    dtypes = [dtype] * len(tensors)
    return apply(on_known_values(kernel), tensors, dtypes, out, result or dtype, resizes_last)


def in_place(kernel: Kernel, x: Tensor, others: Sequence[Operand], dtype: DType) -> Tensor:
    refuse_to_grow(x, [other for other in others if isinstance(other, Tensor)])
    return elementwise(kernel, [x, *others], dtype, x)


def apply(
    kernel: Kernel,
    tensors: list[Tensor],
    dtypes: list[DType],
    out: Tensor | None,
    result: DType,
    resizes_last: bool = False,
) -> Tensor:
    """Each tensor is first converted to its dtype, so the copy's layout is the one that counts.

    For an `out` of another dtype, the whole result is computed before any of it is written. If
    the op `resizes_last`, a kernel that refuses then leaves even the shape of `out` as it was.
    """
    shape = broadcast_shape([x.layout.sizes for x in tensors])
    sources = list(map(converted, tensors, dtypes))

    def computed() -> Tensor:
        compute = kernel(dtypes[-1])
        layout = result_layout(shape, [x.layout for x in sources])
        return allocate(layout, result, lambda: compute(*[_column(x, shape) for x in sources]))

    if out is None:
        return computed()
    target = resolved(tensor_argument(out))
    refuse_broadcast(target)
    refuse_overlap(target, tensors, unless_full=True)
    check_can_hold(target.dtype, result)
    is_direct = target.dtype is result or target.dtype is dtypes[-1]
    if target.layout.sizes != shape:
        if any(x is target for x in tensors):
            raise RuntimeError(f"out is also an operand, so it cannot be resized to {shape}")
        if resizes_last and not is_direct:
            computed()
        resize(target, result_layout(shape, [x.layout for x in sources]))
    if is_direct:
        compute = kernel(dtypes[-1])
        with stopping_halfway(target):
            write_each(target, sources, lambda *xs: cast(compute(*xs), result, target.dtype))
    else:
        write_each(target, [computed()], lambda values: cast(values, result, target.dtype))
    return write_back(out, target)


def _column(x: Tensor, shape: Shape) -> list[Any]:
    if x.layout.sizes != shape:
        x = x.with_layout(stretched(x.layout, shape))
    return x.elements()
