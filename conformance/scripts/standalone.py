"""Write out a target's functions and values as source, so that a script needs no stridecheck."""

import ast
import builtins
import inspect
import os
import sys
from cmath import isfinite
from collections.abc import Collection, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from keyword import iskeyword
from types import FunctionType, ModuleType
from typing import Any

from stridecheck.conformance.privacy import found_in
from stridecheck.conformance.scripts import syntax
from stridecheck.conformance.scripts.checkout import Checkout


class Standalone:
    """Collects the imports and definitions that some objects need.

    Code from stridecheck or from the module `adapter` is copied. Anything else is imported.
    """

    def __init__(self, adapter: ModuleType | None, reserved: Collection[str]) -> None:
        self._adapter = adapter
        self._reserved = reserved
        self._names: dict[str, Any] = {}
        self.imports: list[str] = []
        self.imported: list[ModuleType] = []
        self.definitions: list[str] = []
        used = syntax.names_in(syntax.tree(adapter))
        for name in syntax.plain_imports(adapter):
            if name.partition(".")[0] not in used:  # so it is there for what it registers
                self.import_for_effect(name)

    def import_for_effect(self, name: str) -> None:
        if _is_dotted_name(name):
            self._import(f"import {name}", sys.modules.get(name))
        else:
            self.refer(sys.modules[name], "module")

    def refer(self, value: Any, name: str, avoid: Collection[str] = ()) -> str:
        """An expression for `value`. If it needs a name, it gets its own or one like `name`."""
        for known, held in self._names.items():
            if held is value and known not in avoid:
                return known
        if literal := self._literal(value, name, avoid):
            return literal
        own = getattr(value, "__name__", None)
        own = own.rpartition(".")[2] if isinstance(own, str) else ""
        if getattr(builtins, own, None) is value:
            return own
        place = None if isinstance(value, ModuleType) else self._importable(value)
        if place and (not isinstance(value, type) or "." in place[1]):
            return f"{self.refer(place[0], 'module', avoid)}.{place[1]}"
        name = self._claim(own if own.isidentifier() else name, value, avoid)
        if isinstance(value, ModuleType):
            self._import_module(name, value)
        elif place:
            self._import(f"from {place[0].__name__} import {_aliased(place[1], name)}", place[0])
        elif not (isinstance(value, FunctionType | type) and self._copy(name, value)):
            self.definitions.append(f"{name} = {self._remade(name, value)}")
        return name

    def call(self, function: Any, name: str, *arguments: str) -> str:
        """An expression that calls `function`. One that is a single expression is written out."""
        copied = isinstance(function, FunctionType) and self._is_copied(function.__module__)
        match syntax.definition(function) if copied else None:
            case ast.FunctionDef(args=args, body=[ast.Return(ast.expr() as body)]) if (
                len(args.args) == len(arguments)
                and not (args.vararg or args.kwarg or args.kwonlyargs or args.posonlyargs)
                and not syntax.bound_in(body) & set(arguments)
            ):
                given = dict(zip((parameter.arg for parameter in args.args), arguments))
                return self._source(body, _visible(function), given)
        return f"{self.refer(function, name)}({', '.join(arguments)})"

    def _claim(self, name: str, value: Any, avoid: Collection[str] = ()) -> str:
        taken = {*self._names, *self._reserved, *avoid, *vars(builtins)}
        variants = (f"{name}_{number}" for number in range(2, len(taken) + 3))
        name = next(n for n in (name, *variants) if n not in taken and not iskeyword(n))
        self._names[name] = value
        return name

    def _literal(self, value: Any, name: str, avoid: Collection[str] = ()) -> str | None:
        def text(item: Any) -> str:
            return self.refer(item, name, avoid)

        kind = type(value)
        if kind in (float, complex) and not isfinite(value):
            return f"{kind.__name__}({repr(value)!r})"
        if kind is str and (private := found_in(value)):
            secret, variable = next(iter(private.items()))
            parts = [*map(text, value.split(secret))]
            return f"{text(os)}.environ[{variable!a}].join([{', '.join(parts)}])"
        if kind in (int, float, complex, bool, str, bytes, type(None), type(...)):
            return ascii(value)
        if kind is tuple:
            return f"({', '.join(map(text, value))}{',' * (len(value) == 1)})"
        if kind in (list, set, frozenset):
            items = f"[{', '.join(map(text, value))}]"
            return items if kind is list else f"{kind.__name__}({items})"
        if kind is dict:
            return f"{{{', '.join(f'{text(k)}: {text(v)}' for k, v in value.items())}}}"
        return None

    def _import(self, statement: str, module: ModuleType | None) -> None:
        self.imports.append(statement)
        self.imported += filter(None, [module])

    def _import_module(self, name: str, module: ModuleType) -> None:
        package, _, last = module.__name__.rpartition(".")
        if not _is_dotted_name(module.__name__):  # a file that no import statement can name
            util = self.refer(sys.modules["importlib.util"], "util")
            self.imported.append(module)
            file = Checkout([module.__file__]).expression(str(module.__file__))
            self.definitions.append(
                f"spec = {util}.spec_from_file_location({name!r}, {file})\n"
                f"{name} = sys.modules[spec.name] = {util}.module_from_spec(spec)\n"
                f"spec.loader.exec_module({name})"
            )
        elif package and getattr(sys.modules.get(package), last, None) is module:
            self._import(f"from {package} import {_aliased(last, name)}", module)
        else:
            self._import(f"import {_aliased(module.__name__, name)}", module)

    def _is_copied(self, module: str | None) -> bool:
        adapters = ("__main__", self._adapter.__name__) if self._adapter else ("__main__",)
        return module in adapters or (module or "").startswith("stridecheck.conformance.")

    def _copy(self, name: str, value: FunctionType | type) -> bool:
        node = syntax.definition(value)
        if node is None:
            return False
        visible = _visible(value)
        if isinstance(value, FunctionType) and isinstance(node, ast.FunctionDef):
            node.decorator_list = []  # a decorator's result is copied as a function of its own
            node.args.defaults = [self._node(each, name) for each in value.__defaults__ or ()]
            keywords = value.__kwdefaults__ or {}
            node.args.kw_defaults = [
                self._node(keywords[each.arg], each.arg) if each.arg in keywords else None
                for each in node.args.kwonlyargs
            ]
        for shared in syntax.shared_in(node):
            if shared in visible and shared not in self._names:
                self.definitions.append(f"{shared} = {self.refer(visible[shared], shared)}")
                self._names[shared] = object()
        node.name = name
        self.definitions.append(self._source(node, visible))
        return True

    def _node(self, value: Any, name: str) -> ast.expr:
        """An expression that `_source` leaves as it is."""
        return ast.Name(self.refer(value, f"{name}_default"), ast.Store())

    def _source(
        self, node: ast.AST, visible: Mapping[str, Any], given: Mapping[str, str] | None = None
    ) -> str:
        local = syntax.bound_in(node) - {getattr(node, "name", "")}

        def replace(name: str) -> str | None:
            if given and name in given:
                return given[name]
            if name not in visible:
                return None
            value = visible[name]
            if type(value) in (list, dict, set) and not any(
                value is held for held in self._names.values()
            ):  # it may be changed, so there must be just one
                literal = self._literal(value, name)
                self.definitions.append(f"{self._claim(name, value, local)} = {literal}")
            return self.refer(value, name, local)

        text = ast.unparse(syntax.substituted(node, replace))
        for name in syntax.plain_imports(sys.modules.get(visible.get("__name__", ""))):
            if "." in name and f"{name}." in text:
                self.import_for_effect(name)
        return text

    def _remade(self, name: str, value: Any) -> str:
        """An expression for an object that cannot be imported, printed or copied."""
        if type(value) is partial:
            parts = [self.refer(part, name) for part in (value.func, *value.args)]
            parts += [f"{key}={self.refer(part, key)}" for key, part in value.keywords.items()]
            return f"{self.refer(partial, 'partial')}({', '.join(parts)})"
        if isinstance(value, Enum):
            return f"{self.refer(type(value), name)}[{value.name!a}]"
        owner = getattr(value, "__objclass__", getattr(value, "__self__", None))
        if inspect.isroutine(value) and owner is not None:
            return f"{self.refer(owner, f'{name}_owner')}.{value.__name__}"
        if self._adapter and (made := syntax.assigned(self._adapter, value)):
            return self._source(made, vars(self._adapter))
        with suppress(Exception):  # as pickle would make it, if that takes only a call
            maker, arguments, *state = value.__reduce_ex__(2)
            if not any(state):
                return self.refer(maker, f"make_{name}") + self.refer(arguments, f"{name}_part")
            if set(vars(value)) == set(state[0]) and not any(state[1:]):
                made_as = self.refer(maker, f"make_{name}") + self.refer(arguments, name)
                return f"{made_as}\nvars({name}).update({self.refer(state[0], f'{name}_part')})"
        with suppress(Exception):  # as NumPy's dtypes are
            maker = value.__reduce__()[0]
            if maker(str(value)) == value:
                return f"{self.refer(maker, f'make_{name}')}({str(value)!a})"
        return f"NotImplemented  # a {type(value).__name__!a}, which you must supply"

    def _importable(self, value: Any) -> tuple[ModuleType, str] | None:
        """A module that has this very object: by preference, the outermost around its home."""
        home = getattr(value, "__module__", None) or type(value).__module__
        if not isinstance(home, str) or self._is_copied(home):
            return None
        if home == "builtins" and isinstance(value, type):  # one with no built-in name
            home = "types"
        package, path = home.partition(".")[0], home.lstrip("_") + "."
        near = [n for n in sys.modules if n.partition(".")[0] in (package, package.lstrip("_"))]
        for name in sorted(near, key=lambda n: (not path.startswith(n + "."), len(n))):
            module = sys.modules[name]
            usable = isinstance(module, ModuleType) and not self._is_copied(name)
            if usable and (found := _attribute_for(value, module, path.startswith(name + "."))):
                return module, found
        return None


def _attribute_for(value: Any, holder: Any, deep: bool) -> str | None:
    """The name that `value` has in a module or, if `deep`, in one of its classes."""
    held = dict(vars(holder))
    if keys := [key for key, each in held.items() if each is value]:
        own = getattr(value, "__name__", None)
        return own if own in keys else keys[0]
    for key, each in held.items() if deep else ():
        if isinstance(each, type) and (inner := _attribute_for(value, each, deep=False)):
            return f"{key}.{inner}"
    return None


def _visible(value: FunctionType | type) -> dict[str, Any]:
    """The variables that a definition can see."""
    if isinstance(value, type):
        methods = [each for each in vars(value).values() if isinstance(each, FunctionType)]
        seen = {k: v for method in methods for k, v in _visible(method).items()}
        return vars(sys.modules[value.__module__]) | seen
    cells = zip(value.__code__.co_freevars, value.__closure__ or ())
    return value.__globals__ | {name: cell.cell_contents for name, cell in cells}


def _is_dotted_name(name: str) -> bool:
    return all(part.isidentifier() and not iskeyword(part) for part in name.split("."))


def _aliased(own: str, name: str) -> str:
    return own if own == name else f"{own} as {name}"
