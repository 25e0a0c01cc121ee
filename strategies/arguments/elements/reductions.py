"""Arguments for the reductions."""

from typing import Any

from stridecheck.reference_impl.dtypes import Kind, float32, float64, int64
from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.ops.elements.reductions import reduced_shape
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.elements import operands
from stridecheck.strategies.arguments.elements.joining import some_dims
from stridecheck.strategies.arguments.table import Call, arguments, call
from stridecheck.strategies.draft import Draft
from stridecheck.strategies.patterns import draw_layout, long_shape


def _shape(x: Tensor, dims: tuple[int, ...], keepdim: bool) -> Shape:
    return reduced_shape(x.shape, [dim % (x.ndim or 1) for dim in dims] or range(x.ndim), keepdim)


@arguments("sum", weight=6)
def sum_(d: Draft) -> Call:
    x = operands.computable(d)
    if d.one_in(5):  # a reduction is vectorised along a dimension or across it, if that is long
        x = d.input(draw_layout(d, long_shape(d, d.between(2, 3))), x.dtype)
    kwargs: dict[str, Any] = {}
    dtype = int64 if x.dtype.kind <= Kind.INT else x.dtype
    is_narrow = dtype.itemsize == 2  # such a float holds only small sums exactly
    if (is_narrow and sum(map(abs, x.elements())) > 128) or d.one_in(8):
        wide = (
            [float32, float64]
            if x.dtype.kind >= Kind.FLOAT
            else [*operands.of_kinds(Kind.BOOL, Kind.INT), float64]
        )
        dtype = kwargs["dtype"] = d.dtype(wide)
    operands.allowed(d, dtype)
    if not d.invalid and d.one_in(4):
        return call(x, **kwargs)
    dims = some_dims(d, x.ndim)
    keepdim = d.one_in(2)
    kwargs |= operands.with_out(d, _shape(x, dims, keepdim), dtype)
    dim = dims[0] if len(dims) == 1 else dims
    return call(x, dim, True, **kwargs) if keepdim else call(x, dim, **kwargs)


@arguments("argmax", "argmin", weight=3)
def position(d: Draft) -> Call:
    if d.invalid and d.one_in(2):
        return call(d.tensor(dtypes=operands.of_kinds(Kind.BOOL, Kind.COMPLEX)))
    x = operands.computable(d, operands.REAL_NUMBERS)
    if d.invalid:
        return call(x, d.outside(x.ndim or 1))
    if not d.one_in(3):  # other inputs rise with the address, so their ends always win
        least = d.wide_number(x.dtype) or 1
        x = operands.holding(d, x.shape, x.dtype, range(least, least + d.pick((3, 99))))
    operands.allowed(d, int64)
    dims = () if d.one_in(2) else (d.dim(x.ndim),)
    keepdim = d.one_in(3)
    kwargs: dict[str, Any] = operands.with_out(d, _shape(x, dims, keepdim), int64)
    return call(x, *dims, **kwargs | {"keepdim": True}) if keepdim else call(x, *dims, **kwargs)
