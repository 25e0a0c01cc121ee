"""Rules that make a tensor from nothing."""

from reference_impl.dtypes import DType, int64
from reference_impl.layout import Layout
from reference_impl.memory import allocate
from reference_impl.registry import Family, Form, op
from reference_impl.strided import Tensor


@op(Family.CREATE, Form.FUNCTION)
def arange(*bounds: int, dtype: DType | None = None) -> Tensor:
    values = range(*bounds)
    return allocate(Layout.contiguous((len(values),)), dtype or int64, lambda: values)
