"""What the functions of torch, and the few built-in ones, mean in a case."""

import ast
import re
from dataclasses import replace
from typing import Any

from stridecheck.reference_impl.constants import CAST_METHODS
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.members import Members
from stridecheck.reference_impl.program.parser.modules import Module
from stridecheck.reference_impl.program.parser.random_values import RANDOM
from stridecheck.reference_impl.program.parser.values import (
    FUNCTIONS,
    NEVER_MADE,
    Compiled,
    Dotted,
    Function,
    Method,
    Unknown,
    Var,
    compute,
)
from stridecheck.reference_impl.registry import OPS, Form

# Calls that only look at their arguments.
SHOWING = (
    *("print", "str", "repr", "torch.allclose"),
    *("torch.testing.assert_close", "torch.testing.assert_allclose"),
)
_MAY_ONLY_LOOK = re.compile(r"torch\.(testing|_dynamo\.(testing|utils)|cuda)\.\w+|torch\.is_\w+")
_CONSTRUCTORS = {
    **dict.fromkeys(("as_tensor", "asarray")),
    **{f"{name.title()}Tensor": dtype for name, dtype in CAST_METHODS.items()},
    "Tensor": CAST_METHODS["float"],
}


def has_form(op: str, form: Form) -> bool:
    return op in OPS and form in OPS[op].forms


class Library(Members):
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
        lacking = self._lacking(name, Form.FUNCTION, RANDOM)
        return self._tape.without(lacking, not looks or name.endswith("_") or "out" in kwargs)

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
