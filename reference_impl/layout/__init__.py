"""The layout algebra: pure functions from layout to layout, with no storage and no values."""

from stridecheck.reference_impl.layout.core import (
    Layout,
    Shape,
    contiguous_strides,
    wrap_dim,
    wrap_dims,
)

__all__ = ["Layout", "Shape", "contiguous_strides", "wrap_dim", "wrap_dims"]
