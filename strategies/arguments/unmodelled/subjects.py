"""The tensors that an op with no rule is tried on."""

from collections.abc import Sequence

from stridecheck.reference_impl.dtypes import DType, Kind, int64
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.inputs import written_out
from stridecheck.strategies.patterns import ANY_RANK, draw_layout

FLOATS = operands.of_kinds(Kind.FLOAT)
NUMBERS = operands.REAL_NUMBERS
_PRIMES = (7, 13, 31, 61, 127, 251, 509, 1021)


def subject(
    d: Draft,
    ranks: Sequence[int] = ANY_RANK[1:],
    dtypes: Sequence[DType] = FLOATS,
    small: bool = False,
) -> Tensor:
    """Mostly one that the program has made. A new one may get a view and a pointwise op first,
    which a compiler fuses into the op. `small` values are for ops that saturate."""
    x = d.tensor(
        ranks,
        dtypes,
        where=lambda x: x.numel() > 0 and operands.is_known(x),
        otherwise=lambda: scrambled(d, _shape(d, ranks), dtype_among(d, dtypes), small),
    )
    return fused(d, x)


def fused(d: Draft, x: Tensor) -> Tensor:
    if x.ndim > 1 and "transpose" in d.vocabulary.ops and d.one_in(3):
        x = d.derive("transpose", x, d.below(x.ndim - 1), x.ndim - 1)
    if "add" in d.vocabulary.ops and d.one_in(4):
        x = d.derive("add", x, 2)
    return x


def dtype_among(d: Draft, dtypes: Sequence[DType]) -> DType:
    return d.usual_dtype if d.usual_dtype in dtypes else d.dtype(dtypes)


def scrambled(d: Draft, shape: Shape, dtype: DType, small: bool = False) -> Tensor:
    """A new input in any layout. Other inputs rise with the address, so their ends always win."""
    layout = draw_layout(d, shape)
    if layout.extent > 4 * layout.numel + 8:
        layout = Layout.contiguous(shape)
    places = written_out(layout.extent)
    most = 7 if small else 127 if dtype.itemsize <= 2 else _PRIMES[-1]
    prime = min(next(p for p in _PRIMES if p > len(places)), most)
    step, start = d.between(prime // 3, prime - 2), d.below(prime)
    middle = 0 if dtype.name == "uint8" else prime // 2
    middle -= 0 if small else d.wide_number(dtype) or 0
    values = [(start + at * step) % prime - middle for at in places]
    return d.literal(values, layout, operands.allowed(d, dtype))


def beside(d: Draft, x: Tensor, shape: Shape) -> Tensor:
    """Another operand of x's dtype. It may be an alias."""
    other = d.operand(shape, x.dtype) if d.one_in(2) else None
    known = other is not None and operands.is_known(other)
    return other if other is not None and known else scrambled(d, shape, x.dtype, small=True)


def written(d: Draft, dtypes: Sequence[DType] = FLOATS) -> Tensor:
    x = operands.writable(d, dtypes)
    return x if x.numel() and x.ndim else operands.fresh(d, _shape(d, (1, 2, 3)), x.dtype)


def positions(d: Draft, shape: Shape, size: int) -> Tensor:
    return operands.holding(d, shape, int64, range(size))


def _shape(d: Draft, ranks: Sequence[int]) -> Shape:
    return tuple(size or 2 for size in d.shape(ranks))
