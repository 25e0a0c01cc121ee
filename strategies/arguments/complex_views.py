"""Arguments for the views of complex numbers."""

from collections.abc import Sequence

from stridecheck.reference_impl.dtypes import (
    DTYPES,
    DType,
    complex64,
    complex128,
    float16,
    float32,
    float64,
)
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.reinterpret import as_pairs, from_pairs
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import ANY_RANK, MAX_RANK, draw_layout, draw_shape

_PARTS = {complex64: float32, complex128: float64}
_REAL = [dtype for dtype in DTYPES.values() if not dtype.is_complex]


def _pairs(d: Draft) -> dict[DType, DType]:
    """The complex dtypes that are allowed together with their parts."""
    allowed = d.vocabulary.dtypes
    return {whole: part for whole, part in _PARTS.items() if whole in allowed and part in allowed}


def _complex(d: Draft, ranks: Sequence[int] = ANY_RANK) -> Tensor:
    """A complex tensor, often with its conjugate bit set."""
    x = d.tensor(ranks, list(_pairs(d)))
    return d.derive("conj", x) if not x.conj_bit and d.one_in(3) else x


def _often_complex(d: Draft, ranks: Sequence[int] = ANY_RANK) -> Tensor:
    if _pairs(d) and not d.one_in(3):
        return _complex(d, ranks)
    return d.tensor(ranks, _REAL)


@arguments("conj", weight=2)
def conj(d: Draft) -> Call:
    return call(d.tensor() if d.one_in(2) else _often_complex(d))


@arguments("real", "resolve_conj")
def real(d: Draft) -> Call:
    return call(_often_complex(d))


@arguments("imag", weight=1)
def imag(d: Draft) -> Call:
    return call(d.tensor(dtypes=_REAL) if d.invalid else _complex(d))


@arguments("resolve_neg")
def resolve_neg(d: Draft) -> Call:
    if not _pairs(d) or d.one_in(3):
        return call(d.tensor())
    return call(d.tensor(where=Tensor.is_neg, otherwise=lambda: d.derive("imag", _complex(d))))


@arguments("adjoint", "mH")
def adjoint(d: Draft) -> Call:
    return call(_often_complex(d, (1,) if d.invalid else (2, 3, 4, 5, 0)))


@arguments("H")
def adjoint_of_matrix(d: Draft) -> Call:
    return call(_often_complex(d, (1, 3, 4) if d.invalid else (2, 0)))


@arguments("view_as_real", weight=1)
def view_as_real(d: Draft) -> Call:
    if not d.invalid:
        return call(d.tensor(dtypes=list(_pairs(d)), where=lambda x: not x.conj_bit))
    return call(d.derive("conj", _complex(d)) if d.one_in(2) else d.tensor(dtypes=_REAL))


def _holds_pairs(x: Tensor) -> bool:
    try:
        from_pairs(x.layout)
    except RuntimeError:
        return False
    return True


@arguments("view_as_complex", weight=2)
def view_as_complex(d: Draft) -> Call:
    parts = list(_pairs(d).values())
    if d.invalid and d.one_in(2):  # complex32, which float16 would give, is not modelled
        return call(d.tensor(dtypes=[dtype for dtype in DTYPES.values() if dtype is not float16]))

    def new() -> Tensor:
        sizes, strides, offset = as_pairs(draw_layout(d, draw_shape(d, range(MAX_RANK))))
        odd = d.below(len(sizes) + 1) if d.invalid else -1
        nudged = [
            stride + (dim == odd or (size == 1 and d.one_in(3)))
            for dim, (size, stride) in enumerate(zip(sizes, strides))
        ]
        return d.input(Layout(sizes, tuple(nudged), offset + (odd == len(sizes))), d.dtype(parts))

    return call(new() if d.invalid else d.tensor(dtypes=parts, where=_holds_pairs, otherwise=new))
