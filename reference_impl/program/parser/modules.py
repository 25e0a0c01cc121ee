"""A report's own `nn.Module`, which is often only a wrapper around `forward`."""

import ast
from dataclasses import dataclass, field, replace
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.values import Dotted, Function, Method

BASE = Dotted("torch.nn.Module")
_OF_THE_BASE = ("eval", "train", "to", "cpu", "cuda", "register_buffer")


@dataclass(frozen=True, eq=False)
class ModuleClass:
    methods: dict[str, Function]


@dataclass(eq=False)
class Module:
    methods: dict[str, Function]
    attributes: dict[str, Any] = field(default_factory=lambda: {"training": True})

    def get(self, name: str) -> Any:
        if name in self.attributes:
            return self.attributes[name]
        if name in self.methods:
            return replace(self.methods[name], bound=(self,))
        if name in _OF_THE_BASE:
            return Method(self, name)
        raise BadInput(f"the module has no .{name} that a case can use")

    def inherited(self, name: str, args: list[Any]) -> "Module":
        """One of `nn.Module`'s own methods. Moving it does nothing, as for a tensor."""
        if name in ("eval", "train"):
            self.attributes["training"] = name == "train" and args != [False]
            for inner in self.attributes.values():
                if type(inner) is Module:
                    inner.inherited(name, args)
        elif name == "register_buffer" and len(args) == 2 and type(args[0]) is str:
            self.attributes[args[0]] = args[1]
        elif name == "register_buffer" or len(args) > 1:
            raise BadInput(f"these arguments of a module's .{name}() are beyond a case")
        return self


def initialises_the_base(node: ast.AST) -> bool:
    """Whether it is `super().__init__`."""
    match node:
        case ast.Attribute(ast.Call(ast.Name("super")), "__init__"):
            return True
    return False
