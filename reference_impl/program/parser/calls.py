"""Follow calls into the functions that a case defines, and across its boundary."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from stridecheck.reference_impl.program.parser.functions import bind_arguments, defaults
from stridecheck.reference_impl.program.parser.statements import Statements, suggest
from stridecheck.reference_impl.program.parser.tape import Block
from stridecheck.reference_impl.program.parser.values import Compiled, Function, Unknown, Var
from stridecheck.reference_impl.program.validate import check_step_count


class Reader(Statements):
    _first_random_value = 0

    def define(self, node: ast.FunctionDef | ast.Lambda) -> Function:
        values = {name: self.value(default) for name, default in defaults(node.args).items()}
        return Function(node, self.names, values)

    def invoke(self, function: Function | Compiled, args: list[Any], kwargs: dict[str, Any]) -> Any:
        tape = self.tape
        if tape.unwinding:
            return Unknown()
        if isinstance(function, Compiled):
            run = partial(self.call, function.function, args, kwargs, ast.Name("compiled"))
            return self._cross_boundary(function, {}, run) if tape.block is tape.outer else run()
        arguments = bind_arguments(function, [*function.bound, *args], kwargs)
        marked = getattr(function.node, "name", None) in tape.marks.functions
        if tape.block is not tape.outer:
            return self._inline(function, arguments)
        if tape.marks.compiles and not function.compiled and marked:
            return self._eager_twin(function, arguments)
        if function.compiled if tape.marks.compiles else marked and self.returned is None:
            run = partial(self._inline, function, arguments)
            return self._cross_boundary(function.node, arguments, run)
        return self._inline(function, arguments)

    def _inline(self, function: Function, arguments: dict[str, Any]) -> Any:
        caller = self.names, self.returned, self.tape.line
        no_grad, returned = self.tape.no_grad, list[Any]()
        if function.no_grad is not None:
            self.tape.no_grad = function.no_grad
        self.names, self.returned = function.names.new_child(arguments), returned
        if isinstance(function.node, ast.Lambda):
            returned.append(self.value(function.node.body))
        else:
            self.block(function.node.body)
        self.names, self.returned, self.tape.line = caller
        if function.no_grad is not None:
            self.tape.no_grad = no_grad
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

    def _cross_boundary(
        self, function: object, arguments: dict[str, Any], run: Callable[[], Any]
    ) -> Any:
        """`run` reads the function's steps, once its `arguments` have become parameters."""
        tape, random_values = self.tape, self.library.random_values
        call = tape.block = Block(tape.line, function=function)
        if not tape.calls:
            self._first_random_value = random_values.next_value
        next_value, random_values.next_value = random_values.next_value, self._first_random_value
        for name, argument in arguments.items():
            suggest(name, argument)
            if type(argument) is Var:
                arguments[name] = tape.parameter(argument, name)
            elif type(argument) is Unknown:
                tape.without(argument)
        trying, tape.trying = tape.trying, 0
        result = run()
        call.returns = [tape.local(leaf) for leaf in tape.leaves(result) if type(leaf) is Var]
        call.cut_short = tape.end is not None
        tape.calls.append(call)
        check_step_count(len(tape.calls))
        tape.block, tape.trying = tape.outer, trying
        random_values.next_value = max(next_value, random_values.next_value)
        return result
