"""Functions, methods and attributes that stand for a rule or an observer by another name."""

from functools import partialmethod
from typing import Any

from stridecheck.reference_impl.constants import CAST_METHODS
from stridecheck.reference_impl.dtypes import Kind
from stridecheck.reference_impl.ops.conversions import detach, to
from stridecheck.reference_impl.ops.keywords import check_option
from stridecheck.reference_impl.registry import method
from stridecheck.reference_impl.strided import Tensor


@method("to")
def to_device(x: Tensor, /, *args: Any, device: Any = None, **kwargs: Any) -> Tensor:
    """There is one device, so moving to it changes nothing."""
    if args and type(args[0]) is str:
        device, args = args[0], args[1:]
    check_option("device", device)
    kwargs.pop("non_blocking", None)
    return to(x, *args, **kwargs)


@method("__index__")
def as_index(x: Tensor) -> int:
    if x.dtype.kind > Kind.INT or x.numel() != 1:
        raise TypeError("only a tensor of one integer can stand for an int")
    return int(x)


FUNCTIONS: dict[str, Any] = {
    "Size": tuple,
    "device": str,
    "numel": Tensor.numel,
    "is_tensor": lambda value: isinstance(value, Tensor),
}

_ATTRIBUTES: dict[str, Any] = {
    **{name: partialmethod(to, dtype) for name, dtype in CAST_METHODS.items()},
    "cpu": partialmethod(to, None),
    "type_as": lambda x, other: to(x, other),
    "data": property(detach),
    "device": "cpu",
    "requires_grad": False,
    "is_cuda": False,
    "itemsize": property(Tensor.element_size),
    "nbytes": property(lambda x: x.numel() * x.element_size()),
    "_is_view": lambda x: x.is_view,
    "__contains__": lambda x, value: any(x.eq(value).elements()),
    "nelement": Tensor.numel,
    "ndimension": Tensor.dim,
    "is_floating_point": lambda x: x.dtype.is_floating_point,
    "is_complex": lambda x: x.dtype.is_complex,
    "__complex__": lambda x: complex(x.item()),
    "__format__": lambda x, spec: format(repr(x) if x.shape else x.item(), spec),
}
for _name, _value in _ATTRIBUTES.items():
    method(_name)(_value)
