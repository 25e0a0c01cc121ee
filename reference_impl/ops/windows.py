"""Rules that make up strides of their own, and so may show an element more than once."""

from collections.abc import Sequence

from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import views, wrap_dim
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.ops.parsing import Ints, integer, ints, spread, tensor_argument
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change


@op(Family.VIEW, Form.METHOD)
def expand(x: Tensor, /, *sizes: Ints, size: Sequence[int] | None = None) -> Tensor:
    """Repeat dimensions of size 1, and add new ones in front, without copying."""
    return x.with_layout(views.expand(x.layout, spread(sizes, size)))


@op(Family.VIEW, Form.METHOD)
def expand_as(x: Tensor, /, other: Tensor) -> Tensor:
    """`expand`, to the shape of another tensor."""
    return expand(x, tensor_argument(other).shape)


op(Family.VIEW, name="broadcast_to")(expand)


@op(Family.VIEW)
def diagonal(x: Tensor, /, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A diagonal of two dimensions, as the last dimension."""
    return x.with_layout(views.diagonal(x.layout, integer(offset), dim1, dim2))


@op(Family.VIEW, Form.FUNCTION, name="linalg.diagonal")
def linalg_diagonal(x: Tensor, /, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """`diagonal`, by default of the last two dimensions."""
    return diagonal(x, offset, dim1, dim2)


@op(Family.VIEW, Form.METHOD)
def unfold(x: Tensor, /, dimension: int, size: int, step: int) -> Tensor:
    """Sliding windows along a dimension."""
    if integer(size) < 0 < integer(step) and not Change.UNFOLD_CHECKS_SIZE.holds:
        others = replaced(x.shape, wrap_dim(dimension, x.ndim))
        if 0 in others:  # the negative size is kept, as any is beside a 0
            raise Unspecified(Why.MISHANDLED)
    return x.with_layout(views.unfold(x.layout, dimension, integer(size), integer(step)))


@op(Family.VIEW, reads_storage=True)
def as_strided(
    x: Tensor, /, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Any layout that fits in the storage. The offset counts from the start of the storage, not
    of `x`, and by default stays as it is."""
    offset = x.layout.offset if storage_offset is None else integer(storage_offset)
    layout = views.strided(ints(size), ints(stride), offset)
    held = x.storage.nbytes() // x.dtype.itemsize
    if layout.extent > held:
        raise RuntimeError(
            f"shape {layout.sizes} with strides {layout.strides} from offset {offset} "
            f"needs a storage of {layout.extent} elements, and this one has {held}"
        )
    return x.with_layout(layout)
