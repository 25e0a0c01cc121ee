"""What the names in torch, and the attributes of a tensor, mean in a case."""

import ast
from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

from reference_impl.constants import CAST_METHODS, CONSTANTS, SYNONYMS
from reference_impl.errors import BadInput, NoValues
from reference_impl.program.parser.random_values import RANDOM, RandomValues
from reference_impl.program.parser.source import out_of_scope
from reference_impl.program.parser.tape import Tape
from reference_impl.program.parser.values import (
    FUNCTIONS,
    NEVER_MADE,
    NUMBERS,
    Dotted,
    Function,
    Method,
    Unknown,
    Var,
    compute,
    plain,
)
from reference_impl.registry import OPS, Form
from reference_impl.storage import Storage
from reference_impl.text import unknown

# Calls that only look at their arguments, or set up what stridecheck sets up itself.
SHOWING = ("print", "str", "repr", "torch.allclose", "torch.testing.assert_close")
_IGNORED = (
    *("torch.manual_seed", "torch.random.manual_seed", "torch.set_printoptions"),
    *("torch._dynamo.reset", "torch.compiler.reset", "torch.no_grad", "torch.inference_mode"),
)
_OBSERVED_ATTRIBUTES = ("shape", "ndim", "dtype")
_OBSERVERS = (
    *("size", "stride", "storage_offset", "dim", "numel", "element_size", "is_conj", "is_neg"),
    *("untyped_storage", "data_ptr", "tolist", "item"),
)
_VALUES: dict[str, Any] = {
    **{f"torch.{name}": value for name, value in CONSTANTS.items()},
    **{f"torch.{synonym}": CONSTANTS[name] for synonym, name in SYNONYMS.items()},
    **NUMBERS,
    "torch.__version__": "version",
}
_DEFAULTS = {"requires_grad": False, "pin_memory": False, "layout": Dotted("torch.strided")}


def has_form(op: str, form: Form) -> bool:
    return op in OPS and form in OPS[op].forms


def named(path: str) -> Any:
    return _VALUES.get(path, Dotted(path))


class Library:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.random_values = RandomValues(tape)

    def attribute(self, owner: Any, name: str, unpack: int | None) -> Any:
        kind = type(owner)
        if kind is Dotted:
            return named(f"{owner.path}.{name}")
        if kind is Unknown:
            return self._tape.without(owner, needed=name.endswith("_"))
        if (kind, name) in ((Storage, "data_ptr"), (Storage, "nbytes"), (tuple, "numel")):
            return Method(owner, name)
        if kind is not Var or not owner.is_tensor:
            raise BadInput(f".{name} of something that is not a tensor is beyond a case")
        if has_form(name, Form.ATTRIBUTE):
            return self._tape.add(name, Form.ATTRIBUTE, [owner], unpack=unpack)
        if name in _OBSERVED_ATTRIBUTES:
            return Unknown() if owner.value is NEVER_MADE else getattr(owner.value, name)
        if name == "device":
            return "cpu"
        if name == "requires_grad":
            raise BadInput(out_of_scope("autograd is"))
        methods = (*_OBSERVERS, *CAST_METHODS, "cpu", "cuda", *self._tape.extra_rules)
        if has_form(name, Form.METHOD) or name in methods:
            return Method(owner, name)
        return self._tape.without(self._lacking(name, Form.METHOD), needed=name.endswith("_"))

    def method(
        self, method: Method, args: list[Any], kwargs: dict[str, Any], unpack: int | None
    ) -> Any:
        x, name = method.receiver, method.name
        if type(x) is tuple:
            return self.fold(FUNCTIONS["math.prod"], x)
        if type(x) is Storage:
            return getattr(x, name)()
        if name in ("cpu", "cuda"):
            self._check_device(name)
            return x
        if name == "to" and (args or kwargs):
            if args and type(args[0]) is str:
                self._check_device(args.pop(0))
            if not self._without_defaults(kwargs) and not args:
                return x
        if has_form(name, Form.METHOD) or name in self._tape.extra_rules:
            kwargs = self._without_defaults(kwargs)
            return self._tape.add(name, Form.METHOD, [x, *args], kwargs, unpack)
        if name in CAST_METHODS:
            return self._tape.add("to", Form.METHOD, [x, CAST_METHODS[name], *args], kwargs)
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
        if module == "torch":
            if name in RANDOM:
                kwargs = self._without_defaults(kwargs)
                return self.random_values.make(name, args, kwargs, ast.unparse(call))
            extra = name.removeprefix("nn.functional.")
            if has_form(name, Form.FUNCTION) or extra in self._tape.extra_rules:
                kwargs = self._without_defaults(kwargs)
                return self._tape.add(extra, Form.FUNCTION, args, kwargs, unpack)
        if path == "torch.compile":
            return self._compile(args)
        if path in SHOWING or path in _IGNORED:
            return "text"
        if path in FUNCTIONS and not kwargs:
            return self._builtin(path, args, unpack)
        if module != "torch":
            raise BadInput(f"this call of {path} is beyond what a case may hold")
        lacking = self._lacking(name, Form.FUNCTION)
        looks = any(type(leaf) in (Var, Unknown) for leaf in self._tape.leaves(args))
        return self._tape.without(lacking, not looks or name.endswith("_") or "out" in kwargs)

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

    def _compile(self, args: list[Any]) -> Any:
        """Options such as the backend are dropped: the target chooses those."""
        if not args:
            return Dotted("torch.compile")
        if type(args[0]) is not Function:
            raise BadInput("torch.compile needs a function that the case defines")
        return replace(args[0], compiled=True)

    def _without_defaults(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        if kwargs.get("requires_grad") is True:
            raise BadInput(out_of_scope("autograd is"))
        if (device := kwargs.pop("device", None)) is not None:
            self._check_device(device)
        for key, default in _DEFAULTS.items():
            if kwargs.get(key) == default:
                del kwargs[key]
        return kwargs

    def _check_device(self, device: Any) -> None:
        if device != "cpu" and not self._tape.sketching:
            raise BadInput(
                'a case names no device but "cpu"; choose one with --target device:NAME instead'
            )

    def _lacking(self, name: str, form: Form) -> Unknown:
        if name in OPS:
            return Unknown(f"{name} has no {form} form, only: {', '.join(OPS[name].forms)}")
        known = [*OPS, *self._tape.extra_rules, *(_OBSERVERS if form is Form.METHOD else RANDOM)]
        return Unknown(f"{unknown('op', name, known)} (`stridecheck ops` lists those modelled)")
