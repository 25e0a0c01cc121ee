"""Numbers, operands and destinations that suit the tensor at hand."""

from collections.abc import Sequence
from typing import Any

from stridecheck.reference_impl.dtypes import DTYPES, DType, Kind, bool_, float16
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.layout.core import replaced
from stridecheck.reference_impl.layout.overlap import is_broadcast, may_repeat
from stridecheck.reference_impl.promotion import promote
from stridecheck.reference_impl.storage import all_known
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.draft import Abandon, Draft
from stridecheck.strategies.inputs import written_out
from stridecheck.strategies.patterns import ANY_RANK, draw_layout, draw_shape

# Kernels take short cuts for 0 and 1.
_NUMBERS: dict[Kind, tuple[Any, ...]] = {
    Kind.BOOL: (True, False),
    Kind.INT: (1, 2, 10, -1, 0, 3, -4, -3, -2, 0, 0, 1),
    Kind.FLOAT: (1.0, 0.5, -2.0, 4.0, -0.0, 0.0),
    Kind.COMPLEX: (1j, 2 - 1j, complex(-1, 0)),
}
_DISJOINT = ("contiguous", "permuted", "gapped", "offset")


def of_kinds(*kinds: Kind) -> list[DType]:
    return [dtype for dtype in DTYPES.values() if dtype.kind in kinds]


NOT_BOOL = of_kinds(Kind.INT, Kind.FLOAT, Kind.COMPLEX)
NOT_COMPLEX = of_kinds(Kind.BOOL, Kind.INT, Kind.FLOAT)
REAL_NUMBERS = of_kinds(Kind.INT, Kind.FLOAT)
_WIDTHS = {kind: of_kinds(kind) for kind in Kind}


def number(d: Draft, dtype: DType) -> Any:
    """A Python number that `dtype` can hold."""
    if (wide := d.wide_number(dtype)) and d.one_in(2):
        return wide
    kind = min(dtype.kind, Kind.INT) if d.one_in(3) else dtype.kind
    return d.pick(_NUMBERS[kind])


def number_of_higher_kind(d: Draft, dtype: DType) -> Any:
    """A Python number that promotes `dtype`, to a dtype of the vocabulary."""
    kind = Kind(min(dtype.kind + 1, Kind.COMPLEX))
    if dtype is float16 or len(d.vocabulary.dtypes) < len(DTYPES):
        return number(d, dtype)
    return d.pick(_NUMBERS[kind])


def allowed(d: Draft, dtype: DType) -> DType:
    """A dtype that an op forces on an operand or its result."""
    if dtype not in d.vocabulary.dtypes:
        raise Abandon
    return dtype


def fresh(d: Draft, shape: Shape, dtype: DType) -> Tensor:
    """A new input in which no two elements share an address."""
    return d.input(draw_layout(d, shape, _DISJOINT), dtype)


def holding(d: Draft, shape: Shape, dtype: DType, values: Sequence[Any]) -> Tensor:
    """A new input in any layout, whose elements are all among `values`."""
    layout = draw_layout(d, shape)
    if layout.extent > 2 * layout.numel + 8:
        layout = Layout.contiguous(shape)
    count = layout.extent or layout.offset
    return d.literal([d.pick(values) for _ in written_out(count)], layout, allowed(d, dtype))


def is_known(x: Tensor) -> bool:
    """Whether an op can compute with every element."""
    if x.dtype.kind is Kind.INT and x.storage.is_written():
        return True
    return all_known(x.storage.cells(x.dtype)) or all_known(x.elements())


def computable(
    d: Draft, dtypes: Sequence[DType] | None = None, ranks: Sequence[int] = ANY_RANK
) -> Tensor:
    return d.tensor(ranks, dtypes, where=is_known)


def writable(d: Draft, dtypes: Sequence[DType] | None = None) -> Tensor:
    """A destination. One that overlaps itself seldom gives a defined result, and so is rare."""
    if d.one_in(25):
        return d.tensor(dtypes=dtypes, where=lambda x: not is_broadcast(x.layout))
    if d.one_in(25):  # its rows interleave, yet no two elements meet
        rows, columns = d.pick(((2, 3), (3, 2), (3, 4)))
        return d.input(Layout((rows, columns), (columns, rows)), d.dtype(dtypes))
    return d.tensor(
        dtypes=dtypes,
        where=lambda x: not may_repeat(x.layout) and is_known(x),
        otherwise=lambda: fresh(d, d.shape(), d.dtype(dtypes)),
    )


def overlapping(d: Draft, dtype: DType) -> Tensor:
    """A new input in which elements share addresses, though no stride is 0."""
    return d.input(draw_layout(d, draw_shape(d, range(2, 4)), ("overlapping",)), dtype)


def broadcast(d: Draft, shape: Shape, dtype: DType) -> Tensor:
    """A tensor that most writes refuse, because of a stride of 0."""
    if max(shape, default=0) < 2 or 0 in shape:
        raise Abandon
    strides = list(draw_layout(d, shape).strides)
    strides[d.pick([dim for dim, size in enumerate(shape) if size > 1])] = 0
    return d.input(Layout(shape, tuple(strides)), dtype)


def narrower(d: Draft, shape: Shape) -> Shape:
    """A shape that broadcasts to `shape`: mostly itself."""
    if not d.one_in(3):
        return shape
    return tuple([1 if d.one_in(3) else size for size in shape[d.below(len(shape) + 1) :]])


def wider(d: Draft, shape: Shape) -> Shape:
    """A shape to which `shape` broadcasts, though not the other way round."""
    if 1 in shape and d.one_in(2):
        return replaced(shape, shape.index(1), d.pick((2, 3, 0)))
    return (d.pick((2, 1)), *shape)


def clashing(d: Draft, shape: Shape) -> Shape:
    """A shape that does not broadcast with `shape`."""
    dims = [dim for dim, size in enumerate(shape) if size != 1]
    if not dims:
        raise Abandon
    dim = d.pick(dims)
    return replaced(shape, dim, max(shape[dim] + 1, 2))


def alias(d: Draft, x: Tensor, shape: Shape) -> Tensor:
    """A view of x's storage with this shape, which may overlap x in any way or not at all."""
    count = x.storage.nbytes() // x.dtype.itemsize
    layout = x.layout if shape == x.shape and d.one_in(2) else draw_layout(d, shape)
    layout = layout._replace(offset=0)
    if layout.extent > count:
        layout = Layout(shape, (0,) * len(shape))
    if layout.extent > count:
        raise Abandon
    room = count - layout.extent
    offset = min(x.layout.offset, room) if d.one_in(2) else d.between(0, room)
    return d.derive("as_strided", x, shape, layout.strides, offset)


def two_parts(d: Draft, x: Tensor) -> tuple[Tensor, Tensor]:
    """Two views of x with one shape and no element in common: halves, or interleaved."""
    dims = [dim for dim, size in enumerate(x.shape) if size > 1]
    if not dims:
        return x, x
    dim = d.pick(dims)
    half = x.shape[dim] // 2
    parts = d.pick(
        (
            (slice(half), slice(-half, None)),
            (slice(0, 2 * half, 2), slice(1, None, 2)),
            (0, -1),
        )
    )
    one, other = [
        d.derive("getitem", x, (*[slice(None)] * dim, part) if dim else part)
        for part in d.shuffled(parts)
    ]
    return one, other


def shifted(d: Draft, dtypes: Sequence[DType] | None = None) -> tuple[Tensor, Tensor]:
    """Two dense views that overlap in part, so that a write from one to the other is refused."""
    size = d.between(2, 4)
    dtype = d.dtype(dtypes)
    if d.one_in(2):
        x = d.input(Layout.contiguous((size, size)), dtype)
        return x, d.derive("transpose", x, 0, 1)
    x = d.input(Layout.contiguous((size + 1,)), dtype)
    return d.derive("getitem", x, slice(1, None)), d.derive("getitem", x, slice(-1))


def companion(d: Draft, x: Tensor, among: Sequence[DType] | None = None) -> DType:
    """Mostly x's dtype. Otherwise one with which it has a common dtype that is allowed."""
    if not d.one_in(3):
        return x.dtype
    # Another width of the same kind is promoted by rules of its own.
    dtype = d.dtype(among) if d.one_in(2) else d.pick(_WIDTHS[x.dtype.kind])
    if dtype not in d.vocabulary.dtypes:
        return x.dtype
    if {dtype.kind, x.dtype.kind} == {Kind.FLOAT, Kind.COMPLEX} and float16 in (dtype, x.dtype):
        return x.dtype
    return dtype if promote(dtype, x.dtype) in d.vocabulary.dtypes else x.dtype


def broadcasting(d: Draft, x: Tensor, dtype: DType) -> Tensor:
    """A tensor to compute with beside x. Either or both may have to broadcast."""
    grow = x.numel() <= 32 and d.one_in(6)
    shape = () if d.one_in(4) else narrower(d, wider(d, x.shape) if grow else x.shape)
    other = d.operand(shape, dtype)
    return other if is_known(other) else fresh(d, shape, dtype)


def beside(d: Draft, x: Tensor, shape: Shape, dtype: DType) -> Tensor:
    """An operand that is safe to read while x is written: x itself, or in another storage."""
    other = d.operand(shape, dtype)
    if is_known(other) and (other is x or other.storage is not x.storage):
        return other
    return d.input(draw_layout(d, shape), dtype)


def destination(d: Draft, shape: Shape, dtype: DType) -> Tensor:
    """An `out` for a result: of its shape, or of another so that it has to be resized."""
    if d.one_in(2):
        shape = draw_shape(d) if d.one_in(3) else (0,)
    return fresh(d, shape, dtype)


def with_out(d: Draft, shape: Shape, dtype: DType) -> dict[str, Tensor]:
    """Sometimes, the keyword that gives a call a destination."""
    return {"out": destination(d, shape, dtype)} if d.one_in(6) else {}


def bad_out(d: Draft, shape: Shape, dtype: DType) -> Tensor:
    """An `out` with a stride of 0, or of a lower kind than the result."""
    if dtype is not bool_ and d.one_in(2):
        return destination(d, shape, d.dtype(of_kinds(*list(Kind)[: dtype.kind])))
    return broadcast(d, shape, dtype)
