"""Rules that return another view of the same storage."""

from reference_impl.layout import Layout, Shape
from reference_impl.registry import Family, Form, op
from reference_impl.strided import Tensor


@op(Family.VIEW, Form.METHOD)
def view(x: Tensor, /, *size: int) -> Tensor:
    return x.with_layout(Layout.contiguous(size, x.layout.offset))


@op(Family.VIEW, reads_storage=True)
def as_strided(
    x: Tensor, /, size: Shape, stride: Shape, storage_offset: int | None = None
) -> Tensor:
    offset = x.layout.offset if storage_offset is None else storage_offset
    return x.with_layout(Layout(tuple(size), tuple(stride), offset))
