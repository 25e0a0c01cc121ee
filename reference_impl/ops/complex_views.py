"""Views of complex numbers: their parts, and conjugation that waits until they are read."""

from stridecheck.reference_impl.dtypes import complex64, complex128, float16, float32, float64
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout import indexing, reinterpret
from stridecheck.reference_impl.ops.orders import transpose_matrices
from stridecheck.reference_impl.registry import Family, Form, op
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.versions import Change

_PART = {complex64: float32, complex128: float64}
_WHOLE = {part: whole for whole, part in _PART.items()}


@op(Family.VIEW)
def conj(x: Tensor, /) -> Tensor:
    """Flip the conjugate bit. A real tensor is its own conjugate."""
    if not x.dtype.is_complex:
        return x
    return Tensor(x.storage, x.layout, x.dtype, not x.conj_bit, x.neg_bit, is_view=True)


@op(Family.VIEW, Form.ATTRIBUTE, Form.FUNCTION)
def real(x: Tensor, /) -> Tensor:
    """The first of each pair of floats. A real tensor is its own real part."""
    return _part(x, 0, x.neg_bit) if x.dtype.is_complex else x


@op(Family.VIEW, Form.ATTRIBUTE, Form.FUNCTION)
def imag(x: Tensor, /) -> Tensor:
    """The second of each pair of floats. The conjugate bit turns into the negative bit."""
    return _part(_complex(x), 1, x.neg_bit != x.conj_bit)


@op(Family.VIEW, Form.FUNCTION)
def view_as_real(x: Tensor, /) -> Tensor:
    """Both parts, as a last dimension of size 2."""
    if _complex(x).conj_bit:
        raise RuntimeError("one view cannot negate only the imaginary parts; resolve_conj first")
    return Tensor(
        x.storage, reinterpret.as_pairs(x.layout), _PART[x.dtype], neg_bit=x.neg_bit, is_view=True
    )


@op(Family.VIEW, Form.FUNCTION)
def view_as_complex(x: Tensor, /) -> Tensor:
    """A last dimension of size 2, as the parts of complex numbers."""
    if x.dtype not in _WHOLE and x.dtype is not float16:
        raise RuntimeError(f"no complex dtype has parts of {x.dtype.name}")
    layout = reinterpret.from_pairs(x.layout)
    if not Change.PAIRS_IGNORE_SIZE_1.holds and any(step % 2 for step in x.layout.strides[:-1]):
        raise RuntimeError(f"strides {x.layout.strides} must be even, but for the last")
    if x.dtype is float16:
        raise BadInput("view_as_complex of float16 gives complex32, which is not modelled")
    return Tensor(x.storage, layout, _WHOLE[x.dtype], neg_bit=x.neg_bit, is_view=True)


@op(Family.VIEW)
def adjoint(x: Tensor, /) -> Tensor:
    """`mT`, conjugated."""
    return conj(transpose_matrices(x))


op(Family.VIEW, Form.ATTRIBUTE, name="mH")(adjoint)


@op(Family.VIEW, Form.ATTRIBUTE, name="H")
def adjoint_of_matrix(x: Tensor, /) -> Tensor:
    """`adjoint`, but not of a batch."""
    if x.ndim > 2:
        raise RuntimeError(f"H takes one matrix, not {x.ndim} dimensions; mH takes a batch")
    return adjoint(x)


def _complex(x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        raise RuntimeError(f"a tensor of {x.dtype.name} has no imaginary part")
    return x


def _part(x: Tensor, index: int, neg_bit: bool) -> Tensor:
    layout = indexing.select(reinterpret.as_pairs(x.layout), -1, index)
    return Tensor(x.storage, layout, _PART[x.dtype], neg_bit=neg_bit, is_view=True)
