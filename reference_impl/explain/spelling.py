"""A step in the words of the user's own code, where a tensor need not have a name."""

import ast
from contextlib import suppress
from copy import copy
from typing import NamedTuple

_LONGEST_NAME = 40
_LONGEST_CODE = 300


class Spelt(NamedTuple):
    """A call on a tensor. What is not known is empty."""

    operand: str = ""  # in a form that `.method()` can follow
    arguments: str = ""  # the others, if they are all given by position

    @property
    def name(self) -> str:
        """For the start of a sentence."""
        return self.operand if 0 < len(self.operand) <= _LONGEST_NAME else "The tensor"

    @classmethod
    def of(cls, node: ast.AST | None) -> "Spelt":
        if not isinstance(node, ast.Call):
            return cls()
        operand, others = _receiver(node), node.args
        if operand is None and node.args and not isinstance(node.args[0], ast.Starred):
            operand, *others = node.args
        dotted = written(ast.Attribute(operand, "")) if operand else ""
        arguments = "" if node.keywords else written(ast.Call(ast.Name(""), others, []))[1:-1]
        return cls(dotted.removesuffix("."), arguments)


def written(node: ast.AST | None) -> str:
    """Empty if it is too long to be of use."""
    with suppress(RecursionError):
        if node and len(code := ast.unparse(node)) <= _LONGEST_CODE:
            return code
    return ""


def last_link(node: ast.expr | None) -> str:
    """Of a chain such as `x.t()[::2]`, only `[::2]`. A variable's name stays."""
    if node is None or isinstance(_receiver(node), ast.Name | None):
        return written(node)
    link = holder = copy(node)
    if isinstance(link, ast.Call):
        link.func = holder = copy(link.func)
    assert isinstance(holder, ast.Attribute | ast.Subscript)
    holder.value = ast.Name("")
    return written(link)


def _receiver(node: ast.expr) -> ast.expr | None:
    holder = node.func if isinstance(node, ast.Call) else node
    if not isinstance(holder, ast.Attribute | ast.Subscript):
        return None
    is_module = isinstance(holder.value, ast.Name) and holder.value.id == "torch"
    return None if is_module else holder.value
