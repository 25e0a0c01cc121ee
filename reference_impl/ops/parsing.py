"""Read arguments in the several ways that torch lets them be written."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from stridecheck.reference_impl.casting import number_dtype
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.layout import Shape
from stridecheck.reference_impl.strided import Tensor

Ints = int | Sequence[int]


def integer(value: Any) -> int:
    """An int, or what stands for one: a 0-d integer tensor, or NumPy's integer."""
    if type(value) is int:
        return value
    if type(value) is Tensor:
        value = value if value.shape else value.item()
    elif type(value) is not bool and isinstance(value, SupportsIndex):
        value = value.__index__()
    if type(value) is not int:
        raise TypeError(f"expected an int, not {type(value).__name__}")
    return value


def ints(values: Any) -> Shape:
    """A tuple or list of ints."""
    if not isinstance(values, tuple | list):
        raise TypeError(f"expected a tuple of ints, not {type(values).__name__}")
    return tuple([value if type(value) is int else integer(value) for value in values])


def one_or_more(values: Ints) -> Shape:
    """An int, or a tuple or list of them."""
    return ints(values) if isinstance(values, tuple | list) else (integer(values),)


def spread(args: tuple[Any, ...], keyword: Sequence[int] | None) -> Shape:
    """Ints given one by one, as one tuple or list, or by keyword."""
    if bool(args) == (keyword is not None):
        raise TypeError("expected the sizes exactly once, by position or by keyword")
    return one_or_more(args[0]) if len(args) == 1 else ints(args or keyword)


def either(positional: Any, named: dict[str, Any], *keywords: str) -> Any:
    """An argument whose keyword differs between the forms or overloads of its op."""
    given = [*([] if positional is None else [positional]), *named.values()]
    if len(given) != 1 or not named.keys() <= set(keywords):
        raise TypeError(f"expected one argument, by position or as {' or '.join(keywords)}")
    return given[0]


def tensor_argument(value: Any) -> Tensor:
    if type(value) is not Tensor:
        raise TypeError(f"expected a tensor, not {type(value).__name__}")
    return value


def dtype_or(dtype: Any, default: DType) -> DType:
    """Python's four types of number stand for the dtypes that hold them."""
    if dtype is None or type(dtype) is DType:
        return dtype or default
    if not any(dtype is kind for kind in (bool, int, float, complex)):
        raise TypeError(f"expected a dtype, not {type(dtype).__name__}")
    return number_dtype(dtype())
