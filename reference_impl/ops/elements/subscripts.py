"""Read a subscript: its basic items make a view, and its tensors then pick from that view."""

from typing import Any, NamedTuple

from stridecheck.reference_impl.dtypes import Kind, bool_, int32, int64, uint8
from stridecheck.reference_impl.errors import Unspecified, Why
from stridecheck.reference_impl.layout import Layout, Shape, indexing, reshape, views
from stridecheck.reference_impl.layout.pointwise import broadcast_shape, stretched
from stridecheck.reference_impl.memory import allocate, known_elements
from stridecheck.reference_impl.ops.elements.copying import converted
from stridecheck.reference_impl.ops.parsing import integer
from stridecheck.reference_impl.registry import OPS
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change

Indices = dict[int, Tensor]  # by the first dimension that each applies to

_BASIC = frozenset([int, slice, type(None), type(...)])


def is_mask(index: Tensor) -> bool:
    return index.dtype is bool_ or index.dtype is uint8


def split(layout: Layout, index: Any) -> tuple[Layout, Indices]:
    """Apply the basic items. A 0-d integer tensor counts as an integer. True or False adds a
    dimension of size 1, and picks its one element or none."""
    items = index if _is_several(index) else (index,)
    if _BASIC.issuperset(map(type, items)) and items.count(...) < 2:
        return indexing.basic_index(layout, tuple(index) if type(index) is list else index), {}
    items = [_as_item(item) for item in items]
    spare = layout.rank - sum(map(_dims_taken, items))
    if spare < 0:
        raise IndexError(f"{layout.rank - spare} indices are too many for {layout.rank} dimensions")
    indices = {}
    dim = 0
    for item in items:
        if type(item) is bool:
            layout = views.unsqueeze(layout, dim)
            item = _vector([0] * item)
        if type(item) is Tensor:
            indices[dim] = item
            dim += _dims_taken(item)
        elif item is ...:
            dim += spare
        elif dim >= layout.rank and _is_passed_over(item):
            dim += 1
        else:
            layout = indexing.basic_index(layout, (*[slice(None)] * dim, item))
            dim += type(item) is not int
    return layout, indices


def check_items_after_masks(index: Any) -> None:
    """Older releases step over any mask as over one dimension, so the integers, slices and new
    dimensions that follow a larger one land in the wrong place."""
    if Change.MASK_SKIPS_ITS_DIMS.holds or not _is_several(index):
        return
    astray = False
    for item in map(_as_item, index):
        if type(item) is Tensor:
            astray |= _dims_taken(item) > 1
        elif astray and item not in (..., slice(None)):
            raise Unspecified(Why.MISHANDLED)


def _is_passed_over(item: Any) -> bool:
    """Each `...` skips all the spare dimensions, so a second can lead past the last. A slice that
    keeps everything is then not applied, and so not refused."""
    if type(item) is not slice or item.start or item.step not in (None, 1):
        return False
    if not Change.WHOLE_SLICE_IGNORED.holds:
        return False
    if item.stop is not None:  # it is compared with a size that is read from past the end
        raise Unspecified(Why.MISHANDLED)
    return True


def _is_several(index: Any) -> bool:
    """A short list that holds anything but numbers is read as a tuple."""
    if type(index) is list and len(index) < 32:
        return not all(isinstance(item, int | float) for item in index)
    return type(index) is tuple


def _as_item(item: Any) -> Any:
    if type(item) in (list, tuple, range):
        item = OPS["tensor"].rule(item)
        return item if is_mask(item) else converted(item, int64)
    if type(item) is Tensor and not item.shape and item.dtype.kind <= Kind.INT:
        [value] = known_elements(item)
        return bool(value) if is_mask(item) else value
    if type(item) not in (Tensor, bool) and hasattr(item, "__index__"):
        return integer(item)
    return item


def _dims_taken(item: Any) -> int:
    if type(item) is Tensor and is_mask(item):
        return item.ndim
    return 0 if item is None or item is ... or type(item) is bool else 1


def _vector(values: list[int]) -> Tensor:
    return allocate(Layout.contiguous((len(values),)), int64, lambda: values)


def coordinates(mask: Tensor) -> tuple[Tensor, ...]:
    """A vector for each dimension, of where the elements are not zero. They share one storage."""
    sizes, steps, _ = Layout.contiguous(mask.shape or (1,))
    found = [at for at, value in enumerate(known_elements(mask)) if value]
    table = _vector([at // step % size for size, step in zip(sizes, steps) for at in found])
    count = len(found)
    return tuple([table.with_layout(Layout((count,), (1,), d * count)) for d in range(len(sizes))])


def check_mask(mask: Tensor, sizes: Shape, dim: int) -> None:
    covered = sizes[dim : dim + mask.ndim]
    if mask.shape != covered:
        raise IndexError(f"a mask of shape {mask.shape} cannot index sizes {covered}")


class Selection(NamedTuple):
    """The elements that index tensors pick.

    The indices broadcast together, and their shape takes the place of the dimensions that they
    index. If those dimensions are not neighbours, it goes to the front instead.
    """

    source: Layout
    rest: Layout  # of the result's shape, with stride 0 where the indices decide
    indices: Indices  # one for each indexed dimension, each of the result's rank

    @classmethod
    def of(cls, layout: Layout, given: Indices) -> "Selection":
        indices = _one_per_dim(layout.sizes, given)
        shape = broadcast_shape([index.shape for index in indices.values()], IndexError)
        first, last = min(indices), max(indices)
        if last >= layout.rank:
            raise IndexError(f"{last + 1} indices are too many for {layout.rank} dimensions")
        if 0 not in shape and any(layout.sizes[dim] == 0 for dim in indices):
            raise IndexError("a dimension of size 0 has no element to pick")
        at = first if last - first + 1 == len(indices) else 0
        sizes = [size for dim, size in enumerate(layout.sizes) if dim not in indices]
        strides = [stride for dim, stride in enumerate(layout.strides) if dim not in indices]
        padded = (1,) * at + shape + (1,) * (len(sizes) - at)
        sizes[at:at], strides[at:at] = shape, [0] * len(shape)
        for dim, index in indices.items():
            index = converted(index.with_layout(views.expand(index.layout, shape)), int64)
            indices[dim] = index.with_layout(reshape.view(index.layout, padded))
        return cls(layout, Layout(tuple(sizes), tuple(strides), layout.offset), indices)

    def addresses(self) -> list[int | None]:
        """The address of each element of the result, or None where an index is out of range."""
        addresses: list[int | None] = list(self.rest.addresses())
        for dim, index in self.indices.items():
            size, stride = self.source.sizes[dim], self.source.strides[dim]
            positions = known_elements(index.with_layout(stretched(index.layout, self.rest.sizes)))
            addresses = [
                at + position % size * stride
                if at is not None and -size <= position < size
                else None
                for at, position in zip(addresses, positions)
            ]
        return addresses


def _one_per_dim(sizes: Shape, given: Indices) -> Indices:
    """A mask stands for the coordinates of its true elements."""
    indices: Indices = {}
    for dim, index in given.items():
        if is_mask(index):
            check_mask(index, sizes, dim)
            indices.update(enumerate(coordinates(index), dim))
        elif index.dtype in (int64, int32):
            indices[dim] = index
        else:
            raise IndexError(f"a tensor of {index.dtype.name} cannot be used as an index")
    return indices
