"""Run one step on any library that spells things as torch does."""

from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any

from stridecheck.reference_impl.program.data import Const, Ref, Step
from stridecheck.reference_impl.registry import OPERATORS, Form

Scope = dict[str, Any]

# Looking up an enum's member is slow, and every step passes here.
_METHOD, _FUNCTION, _OPERATOR = Form.METHOD, Form.FUNCTION, Form.OPERATOR


class Interpreter:
    def __init__(
        self,
        library: Any,
        constants: Mapping[str, Any],
        replaced: Mapping[str, Callable[..., Any]] | None = None,
    ) -> None:
        """`replaced` maps an op to a function that stands in for every form of it."""
        self._library = library
        self._constants = constants
        self._replaced = replaced or {}

    def call(self, step: Step, scope: Scope) -> Any:
        op, form, args, kwargs, _, _, no_grad, _ = step
        if no_grad and hasattr(self._library, "no_grad"):
            with self._library.no_grad():
                return self.call(step._replace(no_grad=False), scope)
        values = self._resolve(args, scope)
        named = {}
        for key, value in kwargs:
            [named[key]] = self._resolve((value,), scope)
        if op in self._replaced:
            return self._replaced[op](*values, **named)
        if form is _METHOD:
            return getattr(values.pop(0), op)(*values, **named)
        if form is _FUNCTION:
            return attrgetter(op)(self._library)(*values, **named)
        if form is _OPERATOR:
            return OPERATORS[op].function(*values)
        return getattr(values[0], op)

    def _resolve(self, arguments: Iterable[Any], scope: Scope) -> list[Any]:
        values = []
        for argument in arguments:
            kind = type(argument)
            if kind is Ref:
                argument = scope[argument.name]
            elif kind is tuple or kind is list:
                argument = kind(self._resolve(argument, scope))
            elif kind is Const:
                argument = self._constants[argument.name]
            values.append(argument)
        return values


def bind(step: Step, result: Any, scope: Scope) -> None:
    """Give a step's result its names. As in Python, unpacking the wrong number is a ValueError."""
    if type(step.result) is str:
        scope[step.result] = result
    elif step.result is not None:
        if len(result) != len(step.result):
            raise ValueError(f"{len(result)} results cannot be given {len(step.result)} names")
        scope.update(zip(step.result, result))
