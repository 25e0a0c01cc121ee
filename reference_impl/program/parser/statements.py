"""Read statements, and follow calls into the functions that a case defines."""

import ast
import builtins
from typing import Any

from reference_impl.errors import BadInput
from reference_impl.program.parser.expressions import Expressions, is_tensor
from reference_impl.program.parser.functions import bind_arguments, defaults
from reference_impl.program.parser.library import named
from reference_impl.program.parser.tape import Block, Tape
from reference_impl.program.parser.values import Dotted, Function, Unknown, Var
from reference_impl.program.validate import check_step_count
from reference_impl.registry import Form

_MODULES = {"torch": "torch", "reference_impl": "torch", "math": "math"}
_MAIN = ("__name__ == '__main__'", "'__main__' == __name__")
_NO_AUTOGRAD = (Dotted("torch.no_grad"), Dotted("torch.inference_mode"))


class Statements(Expressions):
    def __init__(self, tape: Tape) -> None:
        super().__init__(tape)
        self._returned: list[Any] | None = None  # None outside a function
        self._first_random_value = 0

    def module(self, tree: ast.Module) -> None:
        self._block(tree.body)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self._returned or self.tape.unwinding:
                return
            self.tape.spend()
            self.tape.line = statement.lineno
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Tuple(parts) | ast.List(parts) as target], value) if all(
                isinstance(part, ast.Name) for part in parts
            ):
                self._assign(target, self.value(value, unpack=len(parts)))
            case ast.Assign(targets, value):
                result = self.value(value)
                for each in targets:
                    self._assign(each, result)
            case ast.AnnAssign(annotated, _, ast.expr() as value):
                self._assign(annotated, self.value(value))
            case ast.AugAssign():
                self._update(node)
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
                function: Any = self.define(node)
                for decorator in reversed(node.decorator_list):
                    if not self._turns_autograd_off(decorator):
                        function = self.call(self.value(decorator), [function], {}, decorator)
                self.names[name] = function
            case ast.Return(value) if self._returned is not None:
                result = self.value(value)
                self._returned += [] if self.tape.unwinding else [result]
            case ast.Try():
                self._try(node)
            case ast.If(test, body, []) if ast.unparse(test) in _MAIN:
                self._block(body)
            case ast.With([ast.withitem(context, None)], body) if self._turns_autograd_off(context):
                self._block(body)
            case ast.Pass() | ast.AnnAssign():
                pass
            case _:
                word = type(node).__name__.lower()
                raise BadInput(f"this `{word}` is beyond what a case may hold")

    def _turns_autograd_off(self, node: ast.expr) -> bool:
        return self.value(node.func if isinstance(node, ast.Call) else node) in _NO_AUTOGRAD

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            source = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            top, dot, rest = f"{source}{alias.name}".partition(".")
            if top not in _MODULES:
                raise BadInput(f"importing {top} is beyond a case, which may use torch and math")
            if alias.name == "*":
                raise BadInput("`import *` is beyond what a case may hold; name what is imported")
            if source or alias.asname:
                self.names[alias.asname or alias.name] = named(_MODULES[top] + dot + rest)
            else:
                self.names[top] = Dotted(_MODULES[top])

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                _suggest(name, value)
                if not self.tape.unwinding:
                    self.names[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                for part, item in zip(parts, self._unpacked(parts, value)):
                    self._assign(part.value if isinstance(part, ast.Starred) else part, item)
            case ast.Subscript(owner, index):
                self._set_item(self.value(owner), self.value(index), value)
            case ast.Attribute(owner, name):
                self.library.attribute(self.value(owner), name, None)  # it may say more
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
        if not is_tensor(owner) and type(owner) is not Unknown:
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
            self._assign(target, result)

    def _discard(self, value: Any, first_new: int = 0) -> None:
        """The newest step needs no name if `value`, which is thrown away, is its result."""
        entries = self.tape.block.entries
        made = value if type(value) is tuple else (value,)
        if entries and all(type(var) is Var and int(var.key) >= first_new for var in made):
            step = entries[-1].step
            if step.results == tuple(var.key for var in made):
                entries[-1].step = step._replace(result=None)

    def _try(self, node: ast.Try) -> None:
        tape = self.tape
        tape.trying += 1
        self._block(node.body)
        tape.trying -= 1
        raised, tape.unwinding = tape.unwinding, None
        if raised is None:
            self._block(node.orelse)
        elif handler := next((h for h in node.handlers if _catches(h.type, raised[1])), None):
            if handler.name:
                self.names[handler.name] = Unknown("an exception can only be printed")
            self._block(handler.body)
            raised = None
        self._block(node.finalbody)
        if raised and tape.trying:
            tape.unwinding = raised
        elif raised:
            raised[0].step = raised[0].step._replace(guarded=False)
            tape.end = raised[0]

    def define(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        values = {name: self.value(default) for name, default in defaults(node.args).items()}
        return Function(node, self.names, values)

    def invoke(self, function: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        tape = self.tape
        if tape.unwinding:
            return Unknown()
        arguments = bind_arguments(function, args, kwargs)
        marked = getattr(function.node, "name", None) in tape.marks.functions
        if tape.block is not tape.outer:
            return self._inline(function, arguments)
        if tape.marks.compiles and not function.compiled and marked:
            return self._eager_twin(function, arguments)
        if function.compiled if tape.marks.compiles else marked and self._returned is None:
            return self._cross_boundary(function, arguments)
        return self._inline(function, arguments)

    def _inline(self, function: Function, arguments: dict[str, Any]) -> Any:
        caller = self.names, self._returned, self.tape.line
        returned: list[Any] = []
        self.names, self._returned = function.names.new_child(arguments), returned
        if isinstance(function.node, ast.Lambda):
            returned.append(self.value(function.node.body))
        else:
            self._block(function.node.body)
        self.names, self._returned, self.tape.line = caller
        return Unknown() if self.tape.unwinding else next(iter(returned), None)

    def _eager_twin(self, function: Function, arguments: dict[str, Any]) -> Any:
        """A bug report's eager run of what it compiles. If that fails, the other still matters."""
        tape, end, first = self.tape, self.tape.end, len(self.tape.outer.entries)
        tape.trying += 1
        result = self._inline(function, arguments)
        tape.trying -= 1
        for entry in tape.outer.entries[first:]:
            entry.step = entry.step._replace(guarded=entry.raised)
        tape.unwinding, tape.end = None, end
        return result

    def _cross_boundary(self, function: Function, arguments: dict[str, Any]) -> Any:
        tape, random_values = self.tape, self.library.random_values
        call = tape.block = Block(tape.line, function=function.node)
        if not tape.calls:
            self._first_random_value = random_values.next_value
        next_value, random_values.next_value = random_values.next_value, self._first_random_value
        for name, argument in arguments.items():
            _suggest(name, argument)
            if type(argument) is Var:
                arguments[name] = tape.parameter(argument, name)
            elif type(argument) is Unknown:
                tape.without(argument)
        trying, tape.trying = tape.trying, 0
        result = self._inline(function, arguments)
        call.returns = [tape.local(leaf) for leaf in tape.leaves(result) if type(leaf) is Var]
        call.cut_short = tape.end is not None
        tape.calls.append(call)
        check_step_count(len(tape.calls))
        tape.block, tape.trying = tape.outer, trying
        random_values.next_value = max(next_value, random_values.next_value)
        return result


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
