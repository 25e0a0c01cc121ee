"""The functions of the layout rules, and what mutmut's operators make of each."""

import gc
import inspect
import pkgutil
from collections.abc import Iterator
from functools import _lru_cache_wrapper
from importlib import import_module
from textwrap import dedent
from types import FunctionType
from typing import Any, NamedTuple

import libcst as cst
from mutmut.mutation.mutators import mutation_operators

from stridecheck.reference_impl import layout

_NOT_RULES = ("classes",)  # it names layouts for reports, and no result depends on it


class Mutant(NamedTuple):
    rule: str
    change: str  # the lines that differ, as they become; with `rule`, this names the mutant
    source: str


def rules() -> dict[str, FunctionType]:
    """Every function and method, but for those of exceptions, which only make messages."""
    found = {}
    for file in pkgutil.iter_modules(layout.__path__):
        if file.name in _NOT_RULES:
            continue
        module = import_module(f"{layout.__name__}.{file.name}")
        members = list(vars(module).values())
        for owner in [m for m in members if isinstance(m, type) and not issubclass(m, Exception)]:
            members += vars(owner).values()
        for member in members:
            function = inspect.unwrap(member.fget if isinstance(member, property) else member)
            if type(function) is FunctionType and function.__code__.co_filename == module.__file__:
                found[f"{file.name}.{function.__qualname__}"] = function
    return found


def mutants(name: str, function: FunctionType) -> list[Mutant]:
    tree = cst.parse_statement(dedent(inspect.getsource(function))).with_changes(decorators=())
    original = _code(tree)
    sources = [
        _code(tree.deep_replace(node, mutated))
        for node in _nodes(tree)
        for kind, _, operator in mutation_operators
        if isinstance(node, kind)
        for mutated in operator(node)
    ]
    return [Mutant(name, _change(original, s), s) for s in dict.fromkeys(sources) if s != original]


def rewrite(function: FunctionType, source: str) -> None:
    """Change a function where it stands, since other modules hold it by name."""
    made: dict[str, Any] = {}
    exec(source, function.__globals__, made)
    [new] = made.values()
    function.__code__, function.__defaults__ = new.__code__, new.__defaults__


def caches() -> list[Any]:
    """Whatever remembers the result of a rule, and so would hide a call or a mutant."""
    every = [found for found in gc.get_objects() if type(found) is _lru_cache_wrapper]
    return [
        cached for cached in every if cached.__module__.startswith("stridecheck.reference_impl")
    ]


def _nodes(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """All but annotations, docstrings and the arguments of errors."""
    docstring = isinstance(node, cst.Expr) and isinstance(node.value, cst.SimpleString)
    if not docstring and not isinstance(node, cst.Annotation | cst.Raise):
        yield node
        for child in node.children:
            yield from _nodes(child)


def _code(node: Any) -> str:
    return cst.Module([]).code_for_node(node)


def _change(original: str, mutated: str) -> str:
    old, new = original.splitlines(), mutated.splitlines()
    while len(new) > 1 and old[0] == new[0]:
        del old[0], new[0]
    while len(new) > 1 and old[-1] == new[-1]:
        del old[-1], new[-1]
    return " ".join(" ".join(line.partition("  #")[0] for line in new).split())
