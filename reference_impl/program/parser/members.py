"""What the attributes and methods of a value mean in a case."""

from math import prod
from typing import Any

from stridecheck.reference_impl.constants import CAST_METHODS, CONSTANTS, SYNONYMS
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import BadInput, NoValues
from stridecheck.reference_impl.program.parser import autograd
from stridecheck.reference_impl.program.parser.modules import Module
from stridecheck.reference_impl.program.parser.steps import Steps
from stridecheck.reference_impl.program.parser.values import (
    FUNCTIONS,
    NEVER_MADE,
    NUMBERS,
    Dotted,
    Method,
    Unknown,
    Var,
    compute,
)
from stridecheck.reference_impl.registry import REQUIRES_GRAD, Form
from stridecheck.reference_impl.storage import Storage

_NOT_TRACKED = ("requires_grad", "grad_fn", "is_leaf", "is_cuda", "numpy", "dim_order", "_base")
_MOVES = ("cpu", "cuda", "xpu")
_OBSERVED_ATTRIBUTES = ("shape", "ndim", "dtype", "itemsize", "nbytes")
_OBSERVERS = (
    *("size", "stride", "storage_offset", "dim", "numel", "element_size", "is_conj", "is_neg"),
    *("untyped_storage", "data_ptr", "tolist", "item", "nelement", "ndimension"),
)
_VALUES: dict[str, Any] = {
    **{f"torch.{name}": value for name, value in CONSTANTS.items()},
    **{f"torch.{synonym}": CONSTANTS[name] for synonym, name in SYNONYMS.items()},
    **NUMBERS,
    "torch.__version__": "version",
}
_PLAIN_METHODS = ((Storage, "data_ptr"), (Storage, "nbytes"), (tuple, "numel"), (list, "append"))


def named(path: str) -> Any:
    return _VALUES.get(path, Dotted(path))


class Members(Steps):
    def attribute(self, owner: Any, name: str, unpack: int | None) -> Any:
        kind = type(owner)
        if name in autograd.NAMES:
            self.autograd.require()
        if kind is Dotted:
            return named(f"{owner.path}.{name}")
        if kind is Module:
            return owner.get(name)
        if kind is Unknown:
            return self._tape.without(owner, needed=name.endswith("_"))
        if kind is not Var or not owner.is_tensor:
            return _plain_attribute(owner, name)
        if name in _OBSERVED_ATTRIBUTES:
            return Unknown() if owner.value is NEVER_MADE else getattr(owner.value, name)
        if name == "device":
            return "cpu"
        if name == "grad":
            return self.autograd.grad(owner)
        if name in _NOT_TRACKED:
            return Unknown(f".{name} can only be printed")
        if name in (*_OBSERVERS, *CAST_METHODS, *_MOVES, "type", *self._tape.extra_rules):
            return Method(owner, name)
        if self._tape.has(name, Form.ATTRIBUTE):
            return self._tape.add(name, Form.ATTRIBUTE, [owner], unpack=unpack)
        if self._tape.has(name, Form.METHOD):
            return Method(owner, name)
        needed = name.endswith("_") or (self._tape.beyond is not None and not self._tape.showing)
        return self._tape.without(self._lacking(name, Form.METHOD, _OBSERVERS), needed)

    def method(
        self, method: Method, args: list[Any], kwargs: dict[str, Any], unpack: int | None
    ) -> Any:
        x, name = method.receiver, method.name
        if type(x) is tuple:
            return self.fold(FUNCTIONS["math.prod"], x)
        if type(x) is Module:
            if name in ("to", *_MOVES):
                self.surroundings.device(next(iter([*args, *kwargs.values()]), name))
            return x.inherited(name, [*args, *kwargs.values()])
        if type(x) is list:
            return compute(x.append, *args)
        if type(x) is Storage:
            return getattr(x, name)()
        if name in _MOVES:
            self.surroundings.device(name)
            return x
        if name == "to" and (args or kwargs):
            if args and type(args[0]) in (str, int):
                self.surroundings.device(args.pop(0))
            kwargs.pop("non_blocking", None)
            if not self._without_defaults(kwargs) and not args:
                return x
        if name in CAST_METHODS or (name == "type" and args and type(args[0]) is DType):
            dtype = [CAST_METHODS[name]] if name in CAST_METHODS else []
            return self._tape.add("to", Form.METHOD, [x, *dtype, *args], kwargs)
        if name == "type":
            return self._tape.without(Unknown(".type() needs a dtype"), needed=bool(args))
        if name == REQUIRES_GRAD:
            return self.autograd.make_leaf(x, *args, **kwargs)
        if name not in _OBSERVERS:
            return self._step(name, Form.METHOD, [x, *args], kwargs, unpack)
        if x.value is NEVER_MADE:
            return Unknown()
        if name == "tolist" and not x.value.numel():  # no elements, but perhaps many empty rows
            self._tape.spend(prod(size or 1 for size in x.value.shape))
        try:
            return self.fold(getattr(x.value, name), *args, *kwargs.values())
        except NoValues:
            if not self._tape.showing:
                raise
            return Unknown()


def _plain_attribute(owner: Any, name: str) -> Any:
    kind = type(owner)
    if (kind, name) in _PLAIN_METHODS:
        return Method(owner, name)
    if kind is str and name in ("type", "format"):  # of a device, and of what is only printed
        return owner if name == "type" else Dotted("str")
    for item in owner if kind is tuple else ():
        if type(item) is Var and item.field == name:
            return item
    raise BadInput(f".{name} of something that is not a tensor is beyond a case")
