"""Read a loaded module's source: what it imports and defines, and the names that it uses."""

import ast
import inspect
import linecache
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def definition(value: FunctionType | type) -> ast.FunctionDef | ast.ClassDef | None:
    """A copy of the statement that defines `value`. A lambda is given as a `def`."""
    if isinstance(value, type):
        nodes = ast.walk(tree(inspect.getmodule(value)))
        classes = (n for n in nodes if isinstance(n, ast.ClassDef) and n.name == value.__name__)
        return deepcopy(next(classes, None))
    code = value.__code__
    nodes = ast.walk(_parsed(code.co_filename))
    if code.co_name == "<lambda>":
        return _as_def(code, [n for n in nodes if isinstance(n, ast.Lambda)])
    named = [n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == code.co_name]
    later = [n for n in named if n.lineno >= code.co_firstlineno]  # which may be a decorator's
    return deepcopy(min(later, key=lambda n: n.lineno, default=None))


def _as_def(code: CodeType, lambdas: list[ast.Lambda]) -> ast.FunctionDef | None:
    # Several lambdas may share a line. Ours is the last to start before its code does.
    lambdas = [n for n in lambdas if n.lineno == code.co_firstlineno]
    starts = [(line or 0, column) for line, _, column, _ in code.co_positions() if column]
    started = [n for n in lambdas if starts and (n.body.lineno, n.body.col_offset) <= min(starts)]
    if not lambdas:
        return None
    found = max(started or lambdas, key=lambda n: n.col_offset)
    [node] = ast.parse(f"def _({ast.unparse(found.args)}): return ({ast.unparse(found.body)})").body
    assert isinstance(node, ast.FunctionDef)
    return node


def assigned(module: ModuleType | None, value: Any) -> ast.expr | None:
    """A copy of the expression that gave one of a module's variables this value."""
    for node in tree(module).body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(vars(module).get(ast.unparse(target), node) is value for target in targets):
                return deepcopy(node.value)
    return None


def plain_imports(module: ModuleType | None) -> list[str]:
    """The modules that a module names in `import a.b` statements of its own."""
    statements = [node for node in tree(module).body if isinstance(node, ast.Import)]
    return [alias.name for node in statements for alias in node.names if not alias.asname]


def imported_by(module: ModuleType) -> set[str]:
    """The top-level packages that a module imports, at any depth of its code."""
    names = []
    for node in ast.walk(tree(module)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def bound_in(node: ast.AST) -> set[str]:
    """Every name that is given a value anywhere inside."""
    return {name for each in ast.walk(node) for name in _binds(each)}


def substituted(node: Node, replace: Callable[[str], str | None]) -> Node:
    """Put the expression `replace(name)`, where there is one, for each free name."""

    def visit(each: Any, local: frozenset[str]) -> Any:
        if isinstance(each, list):
            return [visit(item, local) for item in each]
        if isinstance(each, ast.Name):
            text = isinstance(each.ctx, ast.Load) and each.id not in local and replace(each.id)
            return ast.parse(text, mode="eval").body if text else each
        if isinstance(each, ast.Global | ast.Nonlocal):
            return ast.Global(each.names)
        if isinstance(each, _SCOPES):
            local |= _locals(each)
        if isinstance(each, ast.AST):
            for field, child in ast.iter_fields(each):
                setattr(each, field, visit(child, local))
        return each

    result: Node = visit(node, frozenset())
    return result


def shared_in(node: ast.AST) -> list[str]:
    """The names in `global` and `nonlocal` statements."""
    statements = [each for each in ast.walk(node) if isinstance(each, ast.Global | ast.Nonlocal)]
    return [name for statement in statements for name in statement.names]


def _locals(scope: ast.AST) -> set[str]:
    found, pending = set[str](), list(ast.iter_child_nodes(scope))
    while pending:
        found.update(_binds(node := pending.pop()))
        if not isinstance(node, (*_SCOPES, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)
    return found


def _binds(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            yield name
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.ExceptHandler(name=str(name)):
            yield name
        case ast.alias():
            yield node.asname or node.name.partition(".")[0]


def tree(module: ModuleType | None) -> ast.Module:
    filename = vars(module).get("__file__") if module else None
    return _parsed(filename if filename and filename.endswith(".py") else "")


@cache
def _parsed(filename: str) -> ast.Module:
    """A file's syntax, without annotations, whose imports a script can do without."""
    parsed = ast.parse("".join(linecache.getlines(filename)))
    for node in ast.walk(parsed):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            node.body = [_unannotated(statement) for statement in node.body]
        elif isinstance(node, ast.arg):
            node.annotation = None
    return parsed


def _unannotated(node: ast.stmt) -> ast.stmt:
    if isinstance(node, ast.AnnAssign) and node.value:
        return ast.copy_location(ast.Assign([node.target], node.value), node)
    return node
