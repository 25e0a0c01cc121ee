"""What the names in torch, and the attributes of a tensor, mean in a case."""

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

from reference_impl.constants import CAST_METHODS, CONSTANTS, SYNONYMS
from reference_impl.dtypes import DType
from reference_impl.errors import BadInput, NoValues
from reference_impl.program.beyond import forms_in
from reference_impl.program.parser import autograd
from reference_impl.program.parser.modules import Module
from reference_impl.program.parser.random_values import RANDOM, RandomValues
from reference_impl.program.parser.surroundings import Surroundings
from reference_impl.program.parser.tape import Tape
from reference_impl.program.parser.values import (
    FUNCTIONS,
    NEVER_MADE,
    NUMBERS,
    Compiled,
    Dotted,
    Function,
    Method,
    Unknown,
    Var,
    compute,
    plain,
)
from reference_impl.registry import BACKWARD, OPS, REQUIRES_GRAD, Form
from reference_impl.storage import Storage
from reference_impl.strided import Tensor
from reference_impl.text import unknown

# Calls that only look at their arguments.
SHOWING = (
    *("print", "str", "repr", "torch.allclose"),
    *("torch.testing.assert_close", "torch.testing.assert_allclose"),
)
_MAY_ONLY_LOOK = re.compile(r"torch\.(testing|_dynamo\.(testing|utils)|cuda)\.\w+|torch\.is_\w+")
_NOT_TRACKED = ("requires_grad", "grad_fn", "is_leaf", "is_cuda", "numpy", "dim_order", "_base")
_MOVES = ("cpu", "cuda", "xpu")
_CONSTRUCTORS = {
    **dict.fromkeys(("as_tensor", "asarray")),
    **{f"{name.title()}Tensor": dtype for name, dtype in CAST_METHODS.items()},
    "Tensor": CAST_METHODS["float"],
}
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
_DEFAULTS = {"requires_grad": False, "pin_memory": False, "layout": Dotted("torch.strided")}


def has_form(op: str, form: Form) -> bool:
    return op in OPS and form in OPS[op].forms


def named(path: str) -> Any:
    return _VALUES.get(path, Dotted(path))


class Library:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.random_values = RandomValues(tape)
        self.surroundings = Surroundings(tape)
        self.autograd = autograd.Autograd(tape)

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
        return self._tape.without(self._lacking(name, Form.METHOD), needed)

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

    def function(
        self, path: str, args: list[Any], kwargs: dict[str, Any], unpack: int | None, call: ast.AST
    ) -> Any:
        module, _, name = path.partition(".")
        if path == "torch.compile":
            return self._compile(args, kwargs)
        if path in SHOWING:
            return "text"
        if path in FUNCTIONS and not kwargs:
            return self._builtin(path, args, unpack)
        if (setting := self.surroundings.call(path, args, kwargs)) is not None:
            return setting
        if module != "torch":
            raise BadInput(f"this call of {path} is beyond what a case may hold")
        if name in RANDOM:
            make, source = self.random_values.make, ast.unparse(call)
            return self._made(lambda: make(name, args, kwargs, source), kwargs)
        if (name.startswith("Tensor.") or name == "numel") and args:
            method = self.attribute(args[0], name.removeprefix("Tensor."), unpack)
            return (
                self.method(method, args[1:], kwargs, unpack) if type(method) is Method else method
            )
        if name in _CONSTRUCTORS and len(args) == 1 and type(args[0]) in (list, tuple):
            dtype = {"dtype": _CONSTRUCTORS[name]} if _CONSTRUCTORS[name] else {}
            return self._step("tensor", Form.FUNCTION, args, dtype | kwargs, unpack)
        if name == "nn.Parameter" and args:
            leaf = self._tape.add("detach", Form.METHOD, args[:1])
            return self.autograd.make_leaf(leaf, *args[1:], **kwargs)
        if (extra := name.removeprefix("nn.functional.")) in self._tape.extra_rules:
            return self._step(extra, Form.FUNCTION, args, kwargs, unpack)
        if self._tape.has(name, Form.FUNCTION):
            return self._step(name, Form.FUNCTION, args, kwargs, unpack)
        looks = any(type(leaf) in (Var, Unknown) for leaf in self._tape.leaves(args))
        if self._tape.beyond:  # every op is known, so this is none
            looks = bool(_MAY_ONLY_LOOK.fullmatch(path))
        lacking = self._lacking(name, Form.FUNCTION)
        return self._tape.without(lacking, not looks or name.endswith("_") or "out" in kwargs)

    def _step(
        self, op: str, form: Form, args: list[Any], kwargs: dict[str, Any], unpack: int | None
    ) -> Any:
        if "input" in kwargs and not args and op in OPS:
            args = [kwargs.pop("input")]
        result = self._made(lambda: self._tape.add(op, form, args, kwargs, unpack), kwargs)
        if op in BACKWARD and op != "autograd.grad":
            if type(result) is Var:
                self._tape.drop_last_result()
                self.autograd.went_backward()
            return None
        if op not in OPS and "empty" not in op and not self._tape.sketching:
            self._settle(op, result)
        return result

    def _made(self, make: Callable[[], Any], kwargs: dict[str, Any]) -> Any:
        """`make` is to use `kwargs`, less those that only say where and how a tensor is made."""
        is_leaf = self._without_defaults(kwargs).pop("requires_grad", False)
        result = make()
        return self.autograd.make_leaf(result) if is_leaf else result

    def _settle(self, op: str, x: Any) -> None:
        """No oracle can say what a random op draws, so later steps are given fixed values."""
        if type(x) is Var and type(x.value) is Tensor and set(x.value.elements()) == {None}:
            self._tape.note(f"the values that {op} draws are not compared")
            if x.value.dtype.is_floating_point and not self._tape.leaves_of_autograd:
                self.random_values.fill(x, centred="normal" in op)

    def fold(self, function: Callable[..., Any], *args: Any) -> Any:
        """Compute with plain values now, so that the program holds only the answer."""
        args = tuple(map(plain, args))
        for leaf in self._tape.leaves(args):
            if type(leaf) is Unknown:
                return self._tape.without(leaf)
        return compute(function, *args)

    def _builtin(self, name: str, args: list[Any], unpack: int | None) -> Any:
        if len(args) != 1 or type(args[0]) is not Var or not args[0].is_tensor:
            return self.fold(FUNCTIONS[name], *args)
        if has_form(name, Form.OPERATOR):
            return self._tape.add(name, Form.OPERATOR, args, unpack=unpack)
        if name not in ("len", "int", "float", "bool"):
            raise BadInput(f"{name}() of a tensor is beyond what a case may hold")
        return Unknown() if args[0].value is NEVER_MADE else compute(FUNCTIONS[name], args[0].value)

    def _compile(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        for key in kwargs:
            self.surroundings.option(f"torch.compile's {key}=")
        if not args:
            return Dotted("torch.compile")
        if type(module := args[0]) is Module:  # the two share their attributes
            forward = self._compile([module.methods.get("forward")], {})
            return Module(module.methods | {"forward": forward}, module.attributes)
        if type(args[0]) in (Dotted, Method):
            return Compiled(args[0])
        if type(args[0]) is not Function:
            raise BadInput(
                "torch.compile needs a function of torch's, or one that the case defines"
            )
        return replace(args[0], compiled=True)

    def _without_defaults(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        if (device := kwargs.pop("device", None)) is not None:
            self.surroundings.device(device)
        kwargs.pop("generator", None)
        for key, default in _DEFAULTS.items():
            if kwargs.get(key) == default:
                del kwargs[key]
        return kwargs

    def _lacking(self, name: str, form: Form) -> Unknown:
        beyond = self._tape.beyond
        if forms := forms_in(beyond, name):
            return Unknown(f"{name} has no {form} form, only: {', '.join(forms)}")
        known = [*OPS, *self._tape.extra_rules, *(_OBSERVERS if form is Form.METHOD else RANDOM)]
        hint = (
            "a case can call only tensor ops"
            if beyond
            else "`stridecheck ops` lists those modelled"
        )
        return Unknown(
            f"{unknown('op', name, [*known, *(beyond.catalog() if beyond else ())])} ({hint})"
        )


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
