"""Read statements. Loops are unrolled, and only the branch that is taken is read."""

import ast
import builtins
from contextlib import suppress
from inspect import Parameter, Signature
from typing import Any

from stridecheck.reference_impl.errors import BadInput, FailedAssertion, NoValues
from stridecheck.reference_impl.program.parser.expressions import Expressions, is_tensor
from stridecheck.reference_impl.program.parser.library import named
from stridecheck.reference_impl.program.parser.tape import Block, Raised
from stridecheck.reference_impl.program.parser.values import (
    Dotted,
    Function,
    Opaque,
    Var,
    beyond_a_case,
    compute,
)
from stridecheck.reference_impl.program.validate import check_step_count
from stridecheck.reference_impl.registry import Form

_MODULES = {"torch": "torch", "reference_impl": "torch", "math": "math"}
_ENDS_A_BLOCK = (ast.Return, ast.Break, ast.Continue)


class Reader(Expressions):
    _returned: Any = None

    def block(self, statements: list[ast.stmt]) -> ast.stmt | None:
        """Returns the statement that has left it early."""
        for statement in statements:
            self.tape.spend()
            self.tape.line = statement.lineno
            if jump := self._statement(statement):
                return jump
        return None

    def _statement(self, node: ast.stmt) -> ast.stmt | None:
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
            case ast.Expr(value):
                first_new = len(self.tape.variables)
                self._discard(self.value(value), first_new)
            case ast.Assert():
                self._assert(node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef(name, decorator_list=decorators):
                for code in map(ast.unparse, decorators):
                    marks = (code, name) == ("torch.compile", self.tape.function)
                    if not (marks or (self.tape.sketching and code.startswith("torch."))):
                        raise beyond_a_case(f"@{code.partition('(')[0]}")
                self.names[name] = self.define(node)
            case ast.Return(value):
                self._returned = self.value(value)
            case ast.Try():
                return self._try(node)
            case ast.If(test, body, otherwise):
                return self.block(body if self.holds(test) else otherwise)
            case ast.For():
                return self._loop(node)
            case ast.With():
                return self._with(node)
        return node if isinstance(node, _ENDS_A_BLOCK) else None

    def define(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        spec, kind = node.args, Parameter.POSITIONAL_OR_KEYWORD
        if spec.vararg or spec.kwarg or spec.kwonlyargs:
            raise beyond_a_case("a function with * among its parameters")
        names = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
        defaults = dict(zip(names[::-1], map(self.value, spec.defaults[::-1])))
        parameters = [Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names]
        return Function(node, self.names, compute(Signature, parameters))

    def invoke(self, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        try:
            tape, bound = self.tape, function.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise BadInput(f"these arguments do not fit the function: {error}") from None
        bound.apply_defaults()
        is_marked = getattr(function.node, "name", "") == tape.function
        if not is_marked or tape.block is not tape.outer or len(self.names.maps) > 2:
            return self._inline(function, bound.arguments)
        tape.calls.append(call := Block(tape.line))
        check_step_count(len(tape.calls))
        trying, tape.trying, tape.block = tape.trying, 0, call
        for name, argument in bound.arguments.items():
            _suggest(name, argument)
            if type(argument) is Var:
                bound.arguments[name] = tape.parameter(argument, name)
        result = self._inline(function, bound.arguments)
        call.returns = [tape.local(leaf) for leaf in tape.leaves(result) if type(leaf) is Var]
        tape.trying, tape.block = trying, tape.outer
        return result

    def _inline(self, function: Function, arguments: dict[str, Any]) -> Any:
        names, line, self.names = self.names, self.tape.line, function.names.new_child(arguments)
        try:
            if isinstance(function.node, ast.Lambda):
                result = self.value(function.node.body)
            else:
                result = self._returned if self.block(function.node.body) else None
        finally:
            self.names = names
        self.tape.line = line
        return result

    def _assert(self, node: ast.Assert) -> None:
        """`explain` has too few values to judge one, and Python never gets past a refusal."""
        tape = self.tape
        if tape.sketching:
            with suppress(BadInput, NoValues):
                self.holds(node.test)
            return
        tape.require_running()
        first = len(tape.block.entries)
        holds = self.holds(node.test)
        for entry in tape.block.entries[first:]:
            entry.only_shown = True
        tape.line = node.lineno
        if not holds and (tape.has_random_values or tape.trying):
            raise beyond_a_case("an assertion that may rest on random values, or is caught,")
        if not holds:
            raise FailedAssertion(ast.unparse(node))

    def _loop(self, node: ast.For) -> ast.stmt | None:
        for _ in self.each(node.target, node.iter):
            if type(jump := self.block(node.body)) in (ast.Break, ast.Return):
                return jump if type(jump) is ast.Return else None
        return self.block(node.orelse)

    def _with(self, node: ast.With) -> ast.stmt | None:
        for item in node.items:
            if item.optional_vars or self.value(item.context_expr) != Dotted("torch.no_grad"):
                raise beyond_a_case("any `with` but `torch.no_grad()`")
        no_grad, self.tape.no_grad = self.tape.no_grad, True
        try:
            return self.block(node.body)
        finally:
            self.tape.no_grad = no_grad

    def _try(self, node: ast.Try) -> ast.stmt | None:
        tape, trying, showing = self.tape, self.tape.trying, self.tape.showing
        tape.trying += 1
        try:
            jump, body = self.block(node.body), node.orelse
        except Raised as raised:
            handler = next((h for h in node.handlers if _catches(h.type, raised.error)), None)
            if not handler and trying:
                raise
            if not handler:
                tape.end = raised.entry
                tape.end.step = tape.end.step._replace(guarded=False)
            jump, body = None, handler.body if handler else []
            self.names[(handler and handler.name) or ""] = Opaque("an exception")
        finally:
            tape.trying, tape.showing = trying, showing
        jump = jump or self.block(body)
        return self.block(node.finalbody) or jump

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            source = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            top, dot, rest = f"{source}{alias.name}".removeprefix("stridecheck.").partition(".")
            if top not in _MODULES or alias.name == "*":
                raise beyond_a_case(f"importing {'*' if top in _MODULES else top}")
            if source or alias.asname:
                self.names[alias.asname or alias.name] = named(_MODULES[top] + dot + rest)
            else:
                self.names[top] = Dotted(_MODULES[top])

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                _suggest(name, value)
                self.names[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                for part, item in zip(parts, self._unpacked(parts, self.sequence(value))):
                    self.assign(part.value if isinstance(part, ast.Starred) else part, item)
            case ast.Subscript(owner, index):
                self._set_item(self.value(owner), self.value(index), value)
            case _:
                raise beyond_a_case(f"setting {ast.unparse(target)[:80]}")

    def _unpacked(self, parts: list[ast.expr], items: list[Any]) -> list[Any]:
        for at, part in enumerate(parts):
            if isinstance(part, ast.Starred) and len(items) >= len(parts) - 1:
                stop = len(items) - (len(parts) - at - 1)
                return [*items[:at], items[at:stop], *items[stop:]]
        if len(items) != len(parts):
            raise BadInput(f"{len(items)} values cannot be unpacked into {len(parts)} names")
        return items

    def _set_item(self, owner: Any, index: Any, value: Any) -> None:
        if not is_tensor(owner):
            raise BadInput("only a tensor's items may be assigned to")
        self._discard(self.tape.add("setitem", Form.OPERATOR, (owner, index, value)))

    def _update(self, node: ast.AugAssign) -> None:
        target = node.target
        if isinstance(target, ast.Subscript):
            owner, index = self.value(target.value), self.value(target.slice)
            current = self.item(owner, index)
        else:
            current = self.value(target)
        if type(current) is list:
            raise beyond_a_case("changing a list in place")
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


def _suggest(name: str, value: Any) -> None:
    """A variable takes the first name that the source gives it."""
    if type(value) is Var:
        value.hint = value.hint or name
    elif type(value) in (tuple, list):
        for at, item in enumerate(value[:100]):
            if type(item) is Var:
                _suggest(f"{name}_{at}", item)


def _catches(caught: ast.expr | None, error: Exception) -> bool:
    if isinstance(caught, ast.Tuple):
        return any(_catches(item, error) for item in caught.elts)
    kind = getattr(builtins, caught.id, None) if isinstance(caught, ast.Name) else None
    return caught is None or kind in type(error).__mro__
