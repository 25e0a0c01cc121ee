"""Read an expression: tensor operations become steps, and everything else is folded."""

import ast
import operator
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.library import SHOWING, Library
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import (
    ARITHMETIC,
    FUNCTIONS,
    TEXT,
    Dotted,
    Function,
    Method,
    Names,
    Opaque,
    Var,
    beyond_a_case,
    compute,
    plain,
)
from stridecheck.reference_impl.registry import OPERATORS, Form
from stridecheck.reference_impl.text import brief


def _spelt_with(template: str) -> tuple[type[ast.AST], bool] | None:
    match ast.parse(template.format("a", "b", "c")).body[0]:
        case ast.AugAssign(op=symbol):
            return type(symbol), True
        case ast.Expr(ast.BinOp(op=symbol) | ast.UnaryOp(op=symbol) | ast.Compare(ops=[symbol])):
            return type(symbol), False
    return None


# The op for each symbol, by whether it is in place.
_OPS = {_spelt_with(entry.template): op for op, entry in OPERATORS.items()}
# The function for each symbol whose op has no rule.
_OTHER_OPS: dict[type[ast.AST], str] = {
    ast.MatMult: "matmul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.Mod: "remainder",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.Invert: "bitwise_not",
    ast.LShift: "bitwise_left_shift",
    ast.RShift: "bitwise_right_shift",
}
_PREDEFINED = {
    **{name: Dotted(name) for name in (*FUNCTIONS, *SHOWING, "torch", "math") if "." not in name},
    "__name__": "__main__",
}


def is_tensor(value: Any) -> bool:
    return type(value) is Var and value.is_tensor


class Expressions(ABC):
    def __init__(self, tape: Tape) -> None:
        self.tape = tape
        self.library = Library(tape)
        self.names: Names = ChainMap({}, _PREDEFINED)

    @abstractmethod
    def assign(self, target: ast.expr, value: Any) -> None: ...

    @abstractmethod
    def define(self, node: ast.FunctionDef | ast.Lambda) -> Function: ...

    @abstractmethod
    def invoke(self, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any: ...

    def value(self, node: ast.expr | None, unpack: int | None = None) -> Any:
        """`unpack` is how many names the result is about to be unpacked into."""
        if node is None:
            return None
        self.tape.spend()
        self.tape.line, self.tape.node = node.lineno, None
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                if name not in self.names:
                    raise BadInput(f"{name!r} is not defined, or is beyond what a case may hold")
                return self.names[name]
            case ast.Call():
                return self._call(node, unpack)
            case ast.Attribute(owner, name):
                found = self.value(owner)
                self.tape.line = node.end_lineno or node.lineno
                return self._as(node, self.library.attribute, found, name, unpack)
            case ast.Tuple(items):
                return tuple(self._items(items))
            case ast.List(items):
                return self._items(items)
            case ast.Slice(lower, upper, step):
                return self.library.fold(slice, *map(self.value, (lower, upper, step)))
            case ast.Subscript(owner, index):
                return self._as(node, self.item, self.value(owner), self.value(index), unpack)
            case ast.UnaryOp(ast.Not(), operand):
                return self.library.fold(operator.not_, self._truth(self.value(operand)))
            case ast.UnaryOp(symbol, operand):
                return self.operate(symbol, [self.value(operand)], unpack)
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
                operands = [self.value(left), self.value(right)]
                return self._as(node, self.operate, symbol, operands, unpack)
            case ast.Compare(left, symbols, others):
                values = self._items([left, *others])
                links = [self.operate(s, values[at : at + 2]) for at, s in enumerate(symbols)]
                return self.library.fold(all, list(map(self._truth, links)))
            case ast.BoolOp(symbol, choices):
                for operand in choices:
                    result = self.value(operand)
                    if self._truth(result) is isinstance(symbol, ast.Or):
                        break
                return result
            case ast.IfExp(test, chosen, otherwise):
                return self.value(chosen if self.holds(test) else otherwise)
            case ast.JoinedStr(parts):
                self._items([part.value for part in parts if isinstance(part, ast.FormattedValue)])
                return TEXT
            case ast.Lambda():
                return self.define(node)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops):
                around, self.names = self.names, self.names.new_child()
                collected = list(self._comprehend(item, loops))
                self.names = around
                return collected
        raise beyond_a_case(brief(ast.unparse(node)))

    def item(self, owner: Any, index: Any, unpack: int | None = None) -> Any:
        if is_tensor(owner):
            return self.tape.add("getitem", Form.OPERATOR, (owner, index), unpack=unpack)
        if type(owner) in (tuple, list) and type(index) is int:
            return compute(operator.getitem, owner, index)
        return self.library.fold(operator.getitem, owner, index)

    def operate(
        self,
        symbol: ast.AST,
        operands: list[Any],
        unpack: int | None = None,
        in_place: bool = False,
    ) -> Any:
        kind = type(symbol)
        if kind in (ast.Is, ast.IsNot):
            one, other = (self.tape.value_of(x) if type(x) is Var else x for x in operands)
            return self.library.fold(
                operator.is_ if kind is ast.Is else operator.is_not, one, other
            )
        if not any(map(is_tensor, operands)) and kind in ARITHMETIC:
            return self.library.fold(ARITHMETIC[kind], *operands)
        op = _OPS.get((kind, in_place), "")
        if op and self.tape.has(op, Form.OPERATOR):
            return self.tape.add(op, Form.OPERATOR, operands, unpack=unpack)
        if op := _OTHER_OPS.get(kind, ""):
            op, form = (f"{op}_", Form.METHOD) if in_place else (op, Form.FUNCTION)
            if op in self.tape.extra_rules or self.tape.has(op, form):
                return self.tape.add(op, form, operands)
        cause = f"the operator {_written(symbol)}{'=' * in_place} is not modelled"
        raise BadInput(f"{cause} (`stridecheck ops` lists what is)")

    def sequence(self, value: Any) -> list[Any]:
        """The items that Python would get by iterating."""
        if is_tensor(value):
            value = self.tape.add("unbind", Form.METHOD, [value])
        if type(value) is Var:
            self.tape.value_of(value)
        if type(value) not in (tuple, list):
            raise BadInput("this cannot be unpacked: it is not a tuple, a list or a tensor")
        self.tape.spend(len(value))
        return list(value)

    def each(self, target: ast.expr, items: ast.expr) -> Iterator[None]:
        """Bind `target` to each item in turn, so that a loop is unrolled."""
        for item in self.sequence(self.value(items)):
            self.assign(target, item)
            yield

    def holds(self, test: ast.expr) -> bool:
        return bool(self._truth(self.value(test)))

    def _as(self, node: ast.expr, apply: Callable[..., Any], *args: Any) -> Any:
        """The steps that this adds can be told in the words of `node`."""
        self.tape.node = node
        result = apply(*args)
        self.tape.node = None
        return result

    def _comprehend(self, item: ast.expr, loops: list[ast.comprehension]) -> Iterator[Any]:
        if not loops:
            yield plain(self.value(item))
        for _ in self.each(loops[0].target, loops[0].iter) if loops else ():
            if all(map(self.holds, loops[0].ifs)):
                yield from self._comprehend(item, loops[1:])

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            items += (
                self.sequence(self.value(node.value))
                if type(node) is ast.Starred
                else [self.value(node)]
            )
        return items

    def _truth(self, value: Any) -> Any:
        if is_tensor(value):
            return compute(bool, self.tape.value_of(value))
        return self.library.fold(bool, value)

    def _call(self, node: ast.Call, unpack: int | None) -> Any:
        callee = self.value(node.func)
        shows = type(callee) is Dotted and callee.path in SHOWING
        self.tape.showing += shows
        args, kwargs = self._items(node.args), {}
        for keyword in node.keywords:
            if keyword.arg is None or keyword.arg in kwargs:
                raise BadInput("write each keyword argument out, once")
            kwargs[keyword.arg] = self.value(keyword.value)
        self.tape.showing -= shows
        self.tape.line = node.func.end_lineno or node.lineno
        match callee:
            case Method():
                return self._as(node, self.library.method, callee, args, kwargs, unpack)
            case Dotted(path):
                return self._as(node, self.library.function, path, args, kwargs, unpack, node)
            case Function():
                return self.invoke(callee, args, kwargs)
            case Opaque():
                return callee
        raise BadInput("this is called, but it is not a function")


def _written(symbol: ast.AST) -> str:
    blank = ast.Name("")
    match symbol:
        case ast.operator():
            return ast.unparse(ast.BinOp(blank, symbol, blank)).strip()
        case ast.cmpop():
            return ast.unparse(ast.Compare(blank, [symbol], [blank])).strip()
    return "~"
