"""Write out a target's functions and values as source, so that a script needs no stridecheck."""

import ast
import builtins
import inspect
import linecache
import sys
from contextlib import suppress
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any


class Standalone:
    """Collects the imports and definitions that some objects need.

    Code from stridecheck or from the file `adapter` is copied. Anything else is imported.
    """

    def __init__(self, adapter: ModuleType | None) -> None:
        self._adapter = adapter
        self._names: dict[str, Any] = {}
        self.imports: list[str] = []
        self.definitions: list[str] = []

    def refer(self, value: Any, name: str) -> str:
        """An expression for `value`. If it needs a name, it gets its own or one like `name`."""
        with suppress(Exception):
            if ast.literal_eval(repr(value)) == value:
                return repr(value)
        if type(value) in (tuple, list, set, frozenset):
            return f"{type(value).__name__}([{', '.join(self.refer(v, name) for v in value)}])"
        if type(value) is dict:
            pairs = (f"{self.refer(k, name)}: {self.refer(v, name)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if type(value) is partial:
            parts = [self.refer(part, name) for part in (value.func, *value.args)]
            parts += [f"{key}={self.refer(part, key)}" for key, part in value.keywords.items()]
            return f"{self.refer(partial, 'partial')}({', '.join(parts)})"
        for known, held in self._names.items():
            if held is value:
                return known
        own = getattr(value, "__name__", "")
        if isinstance(own, str) and own.isidentifier() and not own.startswith("__"):
            name = own
        if getattr(builtins, name, None) is value:
            return name
        while name in self._names or hasattr(builtins, name) or name in _SCRIPT_NAMES:
            name += "_"
        self._bind(name, value)
        return name

    def _bind(self, name: str, value: Any, module: ModuleType | None = None) -> None:
        """Make `name` mean `value`, as it does in `module`."""
        if name in self._names:
            return
        self._names[name] = value
        if isinstance(value, ModuleType):
            alias = "" if value.__name__ == name else f" as {name}"
            self.imports.append(f"import {value.__name__}{alias}")
        elif isinstance(value, FunctionType | type) and self._is_copied(value.__module__):
            self._copy(name, value)
        elif type(value) in _DATA or type(value) is partial:
            self.definitions.append(f"{name} = {self.refer(value, name)}")
        elif place := self._importable(value):
            alias = "" if place[1] == name else f" as {name}"
            self.imports.append(f"from {place[0]} import {place[1]}{alias}")
        elif inspect.ismethod(value):
            owner = self.refer(value.__self__, f"{name}_owner")
            self.definitions.append(f"{name} = {owner}.{value.__name__}")
        else:
            self._copy_assignment(name, value, module or self._adapter)

    def _is_copied(self, module: str) -> bool:
        return module.startswith("conformance.") or sys.modules.get(module) is self._adapter

    def _copy(self, name: str, value: FunctionType | type) -> None:
        module = sys.modules[value.__module__]
        node = _definition(inspect.unwrap(value))
        enclosed = (
            inspect.getclosurevars(value).nonlocals if isinstance(value, FunctionType) else {}
        )
        self._bind_free_names(node, module, dict(enclosed))
        if isinstance(node, ast.Lambda):
            self.definitions.append(f"{name} = {ast.unparse(node)}")
        else:
            self.definitions.append(ast.unparse(node))
            if node.name != name:
                self.definitions.append(f"{name} = {node.name}")

    def _copy_assignment(self, name: str, value: Any, module: ModuleType | None) -> None:
        """An object that cannot be imported or printed is made again as its module made it."""
        for node in _tree(getattr(module, "__file__", "") or "").body:
            if module and isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                if any(vars(module).get(ast.unparse(t), node) is value for t in targets):
                    self._bind_free_names(node.value, module, {})
                    self.definitions.append(f"{name} = {ast.unparse(node.value)}")
                    return
        kind = type(value).__name__
        self.definitions.append(f"{name} = NotImplemented  # a {kind!r}, which you must supply")

    def _bind_free_names(self, node: ast.AST, module: ModuleType, enclosed: dict[str, Any]) -> None:
        nodes = list(ast.walk(node))
        names = [each for each in nodes if isinstance(each, ast.Name)]
        local = {each.arg for each in nodes if isinstance(each, ast.arg)}
        local |= {each.id for each in names if isinstance(each.ctx, ast.Store)}
        visible = vars(module) | enclosed
        for name in dict.fromkeys(each.id for each in names):
            if name in visible and name not in local:
                self._bind(name, visible[name], module)

    def _importable(self, value: Any) -> tuple[str, str] | None:
        """The shortest import that gives this very object."""
        home = getattr(value, "__module__", None) or type(value).__module__
        package = home.partition(".")[0].lstrip("_")
        for name in sorted(sys.modules, key=lambda name: (name.count("."), len(name))):
            if name.partition(".")[0] == package and not self._is_copied(name):
                attributes = [key for key, held in vars(sys.modules[name]).items() if held is value]
                if attributes:
                    own = getattr(value, "__name__", None)
                    return name, own if own in attributes else attributes[0]
        return None


_DATA = (int, float, bool, str, bytes, complex, type(None), tuple, list, set, frozenset, dict)
_SCRIPT_NAMES = ("program", "result", "expected", "actual", "function")


@cache
def _tree(filename: str) -> ast.Module:
    """A file's syntax, without annotations, whose imports a script could do without."""
    tree = ast.parse("".join(linecache.getlines(filename)))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return tree


def _definition(value: Any) -> ast.FunctionDef | ast.ClassDef | ast.Lambda:
    nodes = list(ast.walk(_tree(inspect.getfile(value))))
    if isinstance(value, type):
        return next(n for n in nodes if isinstance(n, ast.ClassDef) and n.name == value.__name__)
    code: CodeType = value.__code__
    if code.co_name != "<lambda>":
        named = [n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == code.co_name]
        return min((n for n in named if n.lineno >= code.co_firstlineno), key=lambda n: n.lineno)
    # Several lambdas may share a line. Ours is the last to start before its code does.
    line, column = max((p[0] or 0, p[2] or 0) for p in code.co_positions())
    first = min(
        ((p[0] or 0, p[2] or 0) for p in code.co_positions() if p[2]), default=(line, column)
    )
    lambdas = [n for n in nodes if isinstance(n, ast.Lambda) and n.lineno == code.co_firstlineno]
    started = [n for n in lambdas if (n.body.lineno, n.body.col_offset) <= first]
    return max(started or lambdas, key=lambda n: n.col_offset)
