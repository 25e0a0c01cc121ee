"""What functions, attributes and methods mean in a case."""

import ast
import re
from collections.abc import Callable
from math import prod
from typing import Any

from stridecheck.reference_impl.constants import CAST_METHODS, CONSTANTS, SYNONYMS
from stridecheck.reference_impl.dtypes import DType
from stridecheck.reference_impl.errors import BadInput, NoValues
from stridecheck.reference_impl.program.beyond import forms_in
from stridecheck.reference_impl.program.parser.random_values import RANDOM, drawn
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import (
    FUNCTIONS,
    NUMBERS,
    TEXT,
    Dotted,
    Method,
    Opaque,
    Var,
    beyond_a_case,
    compute,
    plain,
)
from stridecheck.reference_impl.registry import BACKWARD, OPS, REQUIRES_GRAD, Form
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.text import unknown

SHOWING = ("print", "str", "repr", "torch.manual_seed", "torch.set_printoptions")
# These leave layouts alone, so `explain` passes over them.
_SURROUNDING = re.compile(r"torch\.(compile|allclose|inference_mode|(testing|cuda|backends)\..+)")
_NOT_TRACKED = ("requires_grad", "grad_fn", "is_leaf", "is_cuda", "numpy", "dim_order", "_base")
_OBSERVED_ATTRIBUTES = ("shape", "ndim", "dtype", "itemsize", "nbytes")
_OBSERVERS = (
    *("size", "stride", "storage_offset", "dim", "numel", "element_size", "is_conj", "is_neg"),
    *("untyped_storage", "data_ptr", "tolist", "item", "nelement", "ndimension"),
)
_PLAIN_METHODS = ((Storage, "data_ptr"), (Storage, "nbytes"), (tuple, "numel"), (list, "append"))
_CONSTRUCTORS = {f"{name.title()}Tensor": dtype for name, dtype in CAST_METHODS.items()}
_CONSTRUCTORS["Tensor"] = CAST_METHODS["float"]
_VALUES: dict[str, Any] = {
    **{f"torch.{name}": value for name, value in CONSTANTS.items()},
    **{f"torch.{synonym}": CONSTANTS[name] for synonym, name in SYNONYMS.items()},
    **NUMBERS,
    "torch.__version__": TEXT,
}


def named(path: str) -> Any:
    return _VALUES.get(path, Dotted(path))


class Library:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._gradients: dict[tuple[object, object], Any] = {}  # read since the last backward pass

    def function(
        self, path: str, args: list[Any], kwargs: dict[str, Any], unpack: int | None, call: ast.AST
    ) -> Any:
        tape, (module, _, name) = self._tape, path.partition(".")
        if path in SHOWING:
            return TEXT
        if path in FUNCTIONS and not kwargs:
            return self._builtin(path, args, unpack)
        if path == "torch.no_grad" and not args:
            return Dotted(path)
        if path == "torch.device" and args:
            return self._device(args[0])
        if path == "torch.compile" and not tape.sketching:
            if kwargs or [getattr(getattr(f, "node", f), "name", 0) for f in args] != [
                tape.function
            ]:
                raise beyond_a_case("torch.compile with options, or of more than one `def`,")
            return args[0]
        if tape.sketching and _SURROUNDING.fullmatch(path):
            return args[0] if args else Dotted("torch.no_grad")
        if module != "torch":
            raise beyond_a_case(f"this call of {path}")
        if name in RANDOM:
            return self._made(lambda: drawn(tape, name, args, kwargs, call), kwargs)
        if (name.startswith("Tensor.") or name == "numel") and args:
            method = self.attribute(args.pop(0), name.removeprefix("Tensor."), unpack)
            return self.method(method, args, kwargs, unpack) if type(method) is Method else method
        if name in _CONSTRUCTORS and len(args) == 1 and type(args[0]) in (list, tuple):
            name, kwargs = "tensor", {"dtype": _CONSTRUCTORS[name]} | kwargs
        if (extra := name.removeprefix("nn.functional.")) in tape.extra_rules:
            return self._step(extra, Form.FUNCTION, args, kwargs, unpack)
        if not tape.has(name, Form.FUNCTION):
            raise self._lacking(name, Form.FUNCTION)
        return self._step(name, Form.FUNCTION, args, kwargs, unpack)

    def attribute(self, owner: Any, name: str, unpack: int | None) -> Any:
        if type(owner) is Dotted:
            return named(f"{owner.path}.{name}")
        if (type(owner), name) in _PLAIN_METHODS:
            return Method(owner, name)
        if type(owner) is not Var or not owner.is_tensor:
            raise beyond_a_case(f".{name} of something that is not a tensor")
        if name in _OBSERVED_ATTRIBUTES:
            return getattr(self._tape.value_of(owner), name)
        if name == "device":
            return "cpu"
        if name in _NOT_TRACKED:
            return Opaque(f".{name}")
        if name in (*_OBSERVERS, *CAST_METHODS, "cpu", "cuda", "type", *self._tape.extra_rules):
            return Method(owner, name)
        if name == "grad" and self._tape.beyond:
            return self._gradient(owner)
        if self._tape.has(name, Form.ATTRIBUTE):
            return self._tape.add(name, Form.ATTRIBUTE, [owner], unpack=unpack)
        if not self._tape.has(name, Form.METHOD):
            raise self._lacking(name, Form.METHOD)
        return Method(owner, name)

    def method(
        self, method: Method, args: list[Any], kwargs: dict[str, Any], unpack: int | None
    ) -> Any:
        x, name = method.receiver, method.name
        if type(x) is tuple:
            return self.fold(FUNCTIONS["math.prod"], x)
        if type(x) is not Var:
            return compute(getattr(x, name), *args)
        if name in ("cpu", "cuda"):
            name, args = "to", [name]
        if name == "to" and (args or kwargs):
            if args and type(args[0]) is str:
                self._device(args.pop(0))
            self._device(kwargs.pop("device", None))
            kwargs.pop("non_blocking", None)
            if not args and not kwargs:
                return x
        if name in CAST_METHODS or (name == "type" and args and type(args[0]) is DType):
            dtype = [CAST_METHODS[name]] if name in CAST_METHODS else []
            return self._tape.add("to", Form.METHOD, [x, *dtype, *args], kwargs)
        if name == REQUIRES_GRAD:
            return self._leaf(x, *args, **kwargs)
        if name not in _OBSERVERS:
            return self._step(name, Form.METHOD, [x, *args], kwargs, unpack)
        tensor = self._tape.value_of(x)
        if name == "tolist" and not tensor.numel():  # no elements, but perhaps many empty rows
            self._tape.spend(prod(size or 1 for size in tensor.shape))
        try:
            return self.fold(getattr(tensor, name), *args, *kwargs.values())
        except NoValues:
            if not self._tape.showing:
                raise
            return Opaque(f".{name}()")

    def fold(self, function: Callable[..., Any], *args: Any) -> Any:
        """Compute with plain values now, so that the program holds only the answer."""
        for leaf in self._tape.leaves(args):
            if type(leaf) is Opaque and self._tape.showing:
                return leaf
            if type(leaf) is Opaque:
                raise BadInput(f"{leaf.what} can only be printed")
            if type(leaf) is Var:
                self._tape.value_of(leaf)
        return compute(function, *map(plain, args))

    def _builtin(self, name: str, args: list[Any], unpack: int | None) -> Any:
        if len(args) != 1 or type(args[0]) is not Var or not args[0].is_tensor:
            return self.fold(FUNCTIONS[name], *args)
        if name == "abs":
            return self._tape.add(name, Form.OPERATOR, args, unpack=unpack)
        if name not in ("len", "int", "float", "bool"):
            raise beyond_a_case(f"{name}() of a tensor")
        return compute(FUNCTIONS[name], self._tape.value_of(args[0]))

    def _step(
        self, op: str, form: Form, args: list[Any], kwargs: dict[str, Any], unpack: int | None
    ) -> Any:
        tape = self._tape
        if "input" in kwargs and not args and op in OPS:
            args = [kwargs.pop("input")]
        result = self._made(lambda: tape.add(op, form, args, kwargs, unpack), kwargs)
        if op not in BACKWARD[:2]:
            return result
        tape.drop_last_result()
        self._gradients.clear()
        for x in tape.leaves_of_autograd if not tape.end else ():
            if x.block in (tape.outer, tape.block):  # compared, whether or not the case looks
                self._gradient(x)
        return None

    def _made(self, make: Callable[[], Any], kwargs: dict[str, Any]) -> Any:
        """`make` is to use `kwargs`, less those that only say where and how a tensor is made."""
        self._device(kwargs.pop("device", None))
        is_leaf = kwargs.pop("requires_grad", False)
        return self._leaf(make()) if is_leaf else make()

    def _device(self, name: Any) -> Any:
        if name not in ("cpu", None) and not self._tape.sketching:
            raise beyond_a_case("a device other than the CPU")
        return name

    def _leaf(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._tape.beyond:
            raise self._lacking(REQUIRES_GRAD, Form.METHOD)
        self._tape.add(REQUIRES_GRAD, Form.METHOD, [x, *args], kwargs)
        self._tape.drop_last_result()
        self._tape.leaves_of_autograd.append(x)
        return x

    def _gradient(self, x: Var) -> Any:
        if (key := (x.value, self._tape.block)) not in self._gradients:
            self._gradients[key] = self._tape.add("grad", Form.ATTRIBUTE, [x])
        return self._gradients[key]

    def _lacking(self, name: str, form: Form) -> BadInput:
        beyond = self._tape.beyond
        if forms := forms_in(beyond, name):
            return BadInput(f"{name} has no {form} form, only: {', '.join(forms)}")
        if name in (*BACKWARD, "grad", REQUIRES_GRAD):
            return BadInput("autograd is out of scope here; `stridecheck replay` takes it")
        known = [*OPS, *self._tape.extra_rules, *RANDOM, *_OBSERVERS]
        known += beyond.catalog() if beyond else ()
        module = name.rpartition(".")[0]
        error = unknown("op", name, (op for op in known if op.rpartition(".")[0] == module), 0.75)
        if beyond and "did you mean" not in str(error):
            return beyond_a_case(f"{'torch' * (form is Form.FUNCTION)}.{name}")
        return error if beyond else BadInput(f"{error} (`stridecheck ops` lists those modelled)")
