"""Match the arguments of a call to the parameters of a function that the case defines."""

import ast
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.parser.values import Function


def defaults(signature: ast.arguments) -> dict[str, ast.expr]:
    positional = [*signature.posonlyargs, *signature.args]
    pairs = [
        *zip(positional[::-1], signature.defaults[::-1]),
        *zip(signature.kwonlyargs, signature.kw_defaults),
    ]
    return {parameter.arg: default for parameter, default in pairs if default is not None}


def bind_arguments(function: Function, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The value of each parameter, in the order of the signature."""
    signature = function.node.args
    name = getattr(function.node, "name", "the lambda")
    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    names = [*positional, *(parameter.arg for parameter in signature.kwonlyargs)]
    given = dict(zip(positional, args))
    if len(args) > len(positional) and not signature.vararg:
        raise BadInput(f"{name} takes {len(positional)} arguments, and is given {len(args)}")
    for key in kwargs:
        if key in given or key not in names:
            raise BadInput(f"{name} cannot take the keyword argument {key!r} here")
    given = function.defaults | given | kwargs
    if missing := [parameter for parameter in names if parameter not in given]:
        raise BadInput(f"{name} is called without {missing[0]!r}")
    rest = {signature.vararg.arg: tuple(args[len(positional) :])} if signature.vararg else {}
    return {parameter: given[parameter] for parameter in names} | rest
