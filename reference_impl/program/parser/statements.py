"""Read statements. Loops are unrolled, and only the branch that is taken is read."""

import ast
import builtins
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.expressions import Expressions, is_tensor
from stridecheck.reference_impl.program.parser.members import named
from stridecheck.reference_impl.program.parser.modules import (
    BASE,
    Module,
    ModuleClass,
    initialises_the_base,
)
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import Dotted, Function, Switch, Unknown, Var
from stridecheck.reference_impl.registry import Form

_MODULES = {"torch": "torch", "reference_impl": "torch", "math": "math"}


class Statements(Expressions):
    def __init__(self, tape: Tape) -> None:
        super().__init__(tape)
        self.returned: list[Any] | None = None  # None outside a function
        self._jump: ast.stmt | None = None  # a `break` or `continue` on its way to its loop
        self._modules = _MODULES

    def module(self, tree: ast.Module) -> None:
        if any(getattr(node, "attr", None) == "environ" for node in ast.walk(tree)):
            self._modules = _MODULES | {"os": "os"}  # for the compiler options that are set there
        self.block(tree.body)

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self.returned or self._jump or self.tape.unwinding:
                return
            self.tape.spend()
            self.tape.line = statement.lineno
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Tuple(parts) | ast.List(parts) as target], value) if all(
                isinstance(part, ast.Name) for part in parts
            ):
                self.assign(target, self.value(value, unpack=len(parts)))
            case ast.Assign(targets, value):
                result = self.value(value)
                for each in targets:
                    self.assign(each, result)
            case ast.AnnAssign(annotated, _, ast.expr() as value):
                self.assign(annotated, self.value(value))
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(ast.Call(function_node)) if initialises_the_base(function_node):
                pass
            case ast.Expr(value):
                first_new = len(self.tape.variables)
                self._discard(self.value(value), first_new)
            case ast.Assert(test):
                self.tape.showing += 1
                self.value(test)
                self.tape.showing -= 1
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef(name):
                self.names[name] = self._decorated(node)
            case ast.ClassDef(name):
                self.names[name] = self._class(node)
            case ast.Return(value) if self.returned is not None:
                result = self.value(value)
                self.returned += [] if self.tape.unwinding else [result]
            case ast.Try():
                self._try(node)
            case ast.If(test, body, otherwise):
                if (holds := self.holds(test)) is not None:
                    self.block(body if holds else otherwise)
            case ast.For():
                self._loop(node)
            case ast.Break() | ast.Continue():
                self._jump = node
            case ast.With():
                self._with(node)
            case ast.Pass() | ast.AnnAssign() | ast.Delete():
                pass
            case _:
                word = type(node).__name__.lower()
                raise BadInput(f"this `{word}` is beyond what a case may hold")

    def _decorated(self, node: ast.FunctionDef) -> Any:
        function: Any = self.define(node)
        no_grad = self.tape.no_grad
        for decorator in reversed(node.decorator_list):
            function = self.call(self.value(decorator), [function], {}, decorator)
        self.tape.no_grad = no_grad
        return function

    def _class(self, node: ast.ClassDef) -> ModuleClass:
        body = [s for s in node.body if not isinstance(getattr(s, "value", s), ast.Constant)]
        methods = {s.name: self._decorated(s) for s in body if isinstance(s, ast.FunctionDef)}
        plain = len(methods) == len(body) and {*map(type, methods.values())} == {Function}
        if not plain or node.decorator_list or [*map(self.value, node.bases)] != [BASE]:
            raise BadInput("a class is beyond a case, but for an nn.Module that has only methods")
        return ModuleClass(methods)

    def _loop(self, node: ast.For) -> None:
        for _ in self.each(node.target, node.iter):
            self.block(node.body)
            jump, self._jump = self._jump, None
            if type(jump) is ast.Break or self.returned or self.tape.unwinding:
                return
        self.block(node.orelse)

    def _with(self, node: ast.With) -> None:
        no_grad = self.tape.no_grad
        for item in node.items:
            context = self.value(item.context_expr)
            if type(context) not in (Switch, str) or item.optional_vars:  # text is a device
                raise BadInput("this `with` is beyond what a case may hold")
            if type(context) is Switch and context.no_grad is not None:
                self.tape.no_grad = context.no_grad
        self.block(node.body)
        self.tape.no_grad = no_grad

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            source = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            top, dot, rest = f"{source}{alias.name}".removeprefix("stridecheck.").partition(".")
            if top not in self._modules:
                raise BadInput(f"importing {top} is beyond a case, which may use torch and math")
            if alias.name == "*":
                raise BadInput("`import *` is beyond what a case may hold; name what is imported")
            if source or alias.asname:
                self.names[alias.asname or alias.name] = named(self._modules[top] + dot + rest)
            else:
                self.names[top] = Dotted(self._modules[top])

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                suggest(name, value)
                if not self.tape.unwinding:
                    self.names[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                for part, item in zip(parts, self._unpacked(parts, value)):
                    self.assign(part.value if isinstance(part, ast.Starred) else part, item)
            case ast.Subscript(owner, index):
                self._set_item(self.value(owner), self.value(index), value)
            case ast.Attribute(owner, name):
                self._set_attribute(self.value(owner), name, value)

    def _set_attribute(self, owner: Any, name: str, value: Any) -> None:
        if type(owner) is Module:
            suggest(name, value)
            owner.attributes[name] = value
        elif type(owner) is Dotted:
            self.library.surroundings.assign(f"{owner.path}.{name}")
        elif is_tensor(owner) and name == "requires_grad":
            self.library.autograd.make_leaf(owner, value)
        elif is_tensor(owner) and name == "grad" and value is None:
            self.library.autograd.require()
            self.tape.note("`.grad = None` is ignored, so gradients add up on both sides")
        else:
            raise BadInput(f"setting .{name} is beyond what a case may hold")

    def _unpacked(self, parts: list[ast.expr], value: Any) -> list[Any]:
        items = self.sequence(value)
        if isinstance(items, Unknown):
            return [items] * len(parts)
        for at, part in enumerate(parts):
            if isinstance(part, ast.Starred) and len(items) >= len(parts) - 1:
                stop = len(items) - (len(parts) - at - 1)
                return [*items[:at], items[at:stop], *items[stop:]]
        if len(items) != len(parts):
            raise BadInput(f"{len(items)} values cannot be unpacked into {len(parts)} names")
        return items

    def _set_item(self, owner: Any, index: Any, value: Any) -> None:
        if type(owner) is Dotted:
            self.library.surroundings.assign(owner.path)
        elif is_tensor(owner) or type(owner) is Unknown:
            self._discard(self.tape.add("setitem", Form.OPERATOR, (owner, index, value)))
        else:
            raise BadInput("only a tensor's items may be assigned to")

    def _update(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Subscript):
            owner, index = self.value(target.value), self.value(target.slice)
            current = self.item(owner, index)
        else:
            current = self.value(target)
        if type(current) is list:
            raise BadInput("changing a list in place is beyond what a case may hold")
        if type(current) is Unknown:
            self.tape.without(current, needed=True)
        in_place = is_tensor(current)
        result = self.operate(node.op, [current, self.value(node.value)], in_place=in_place)
        if in_place:
            self._discard(result)
            result = current
        if isinstance(target, ast.Subscript):
            self._set_item(owner, index, result)
        elif not (in_place and isinstance(target, ast.Name)):
            self.assign(target, result)

    def _discard(self, value: Any, first_new: int = 0) -> None:
        """The newest step needs no name if `value`, which is thrown away, is its result."""
        entries = self.tape.block.entries
        made = value if type(value) is tuple else (value,)
        new = all(type(var) is Var and int(var.key) >= first_new for var in made)
        if entries and new and entries[-1].step.results == tuple(var.key for var in made):
            self.tape.drop_last_result()

    def _try(self, node: ast.Try) -> None:
        tape = self.tape
        tape.trying += 1
        self.block(node.body)
        tape.trying -= 1
        raised, tape.unwinding = tape.unwinding, None
        if raised is None:
            self.block(node.orelse)
        elif handler := next((h for h in node.handlers if _catches(h.type, raised[1])), None):
            if handler.name:
                self.names[handler.name] = Unknown("an exception can only be printed")
            self.block(handler.body)
            raised = None
        self.block(node.finalbody)
        if raised and tape.trying:
            tape.unwinding = raised
        elif raised:
            raised[0].step = raised[0].step._replace(guarded=False)
            tape.end = raised[0]


def suggest(name: str, value: Any) -> None:
    """A variable takes the first name that the source gives it."""
    if type(value) is Var:
        value.hint = value.hint or name
    elif type(value) in (tuple, list):
        for at, item in enumerate(value[:100]):
            if type(item) is Var:
                suggest(f"{name}_{at}", item)


def _catches(caught: ast.expr | None, error: Exception) -> bool:
    if isinstance(caught, ast.Tuple):
        return any(_catches(item, error) for item in caught.elts)
    kind = getattr(builtins, caught.id, None) if isinstance(caught, ast.Name) else None
    return caught is None or kind in type(error).__mro__
