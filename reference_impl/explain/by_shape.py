"""Ops that lie between the views of a real model. They are followed by layout, with no values.

They are not rules of the reference, since their values are not exact, so a case cannot use them.
"""

from typing import Any

from stridecheck.reference_impl.dtypes import DType, Kind, bool_, float32
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout import Layout, wrap_dim
from stridecheck.reference_impl.layout.pointwise import broadcast_shape
from stridecheck.reference_impl.limits import layouts_only
from stridecheck.reference_impl.program.dry_run import Rules
from stridecheck.reference_impl.promotion import result_type
from stridecheck.reference_impl.registry import OPS
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.strided import Tensor


def matmul(a: Tensor, b: Tensor, /) -> Tensor:
    """Batch dimensions broadcast, a vector loses its dimension, and the result is contiguous."""
    if not a.ndim or not b.ndim:
        raise RuntimeError("matmul needs operands of at least one dimension")
    if a.dtype is not b.dtype or a.dtype is bool_:
        raise RuntimeError(f"matmul needs one numeric dtype, not {a.dtype} and {b.dtype}")
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise RuntimeError(f"the inner sizes of shapes {a.shape} and {b.shape} differ")
    batch = broadcast_shape([a.shape[:-2], b.shape[:-2]])
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return _fresh(Layout.contiguous((*batch, *a.shape[-2:-1], *columns)), a.dtype)


def softmax(x: Tensor, /, dim: int, dtype: DType | None = None) -> Tensor:
    """Contiguous, whatever the operand's layout."""
    wrap_dim(dim, x.ndim)
    dtype = dtype or x.dtype
    if dtype.kind is not Kind.FLOAT:
        raise RuntimeError(f"softmax needs a floating-point dtype, not {dtype}")
    return _fresh(Layout.contiguous(x.shape), dtype)


def div(a: Any, b: Any, /) -> Tensor:
    """Laid out as a product is, but never of integers."""
    dtype = result_type([a, b])
    if dtype.kind < Kind.FLOAT:
        dtype = float32
    with layouts_only(0):
        product = OPS["mul"].rule(*(x.to(dtype) if type(x) is Tensor else 1 for x in (a, b)))
    return _fresh(product.layout, dtype)


def _fresh(layout: Layout, dtype: DType) -> Tensor:
    return Tensor(Storage(layout.extent * dtype.itemsize, None), layout, dtype)


def _plainly(rule: Any) -> Any:
    """PyTorch takes more arguments than these rules do, so a misfit is not its TypeError."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return rule(*args, **kwargs)
        except TypeError:
            raise BadInput(f"explain cannot follow {rule.__name__} with these arguments") from None

    return call


RULES: Rules = {rule.__name__: _plainly(rule) for rule in (matmul, softmax, div)}
