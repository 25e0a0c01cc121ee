"""From a target's name to its Target."""

import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from stridecheck.conformance.scripts.syntax import imported_by
from stridecheck.conformance.targets import builtin
from stridecheck.conformance.targets.faults import blaming
from stridecheck.conformance.targets.target import Target
from stridecheck.conformance.targets.unsupported import says_unsupported_by_subclass
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import unknown

ENTRY_POINTS = "stridecheck.targets"
BUILT_IN = [module.name for module in pkgutil.iter_modules(builtin.__path__)]


class Loaded(NamedTuple):
    name: str
    target: Target
    home: ModuleType  # the module that defines the target
    imports: tuple[str, ...]  # imported first, for their effects
    folders: tuple[str, ...]  # added to sys.path, in its order

    @property
    def adapter(self) -> ModuleType | None:
        """The home, where it needs stridecheck and is not the library itself."""
        if self.home is self.target.library:
            return None
        holds_target = any(
            value is Target or type(value) is Target for value in vars(self.home).values()
        )
        return self.home if holds_target or "stridecheck" in imported_by(self.home) else None


def listed_names() -> list[str]:
    """The targets that have a name of their own. `name:variant` passes `variant` to the file."""
    names = []
    for name in BUILT_IN:
        variants = builtin.VARIANTS.get(name)
        names += [f"{name}:{variant}" for variant in variants] if variants else [name]
    names.sort(key=lambda name: (name != "eager", name.startswith("demo:")))
    return names + sorted(entry_points(group=ENTRY_POINTS).names)


def expand(names: Sequence[str]) -> list[str]:
    """`demos` stands for every demo."""
    demos = [f"demo:{variant}" for variant in builtin.VARIANTS["demo"]]
    return list(dict.fromkeys(n for name in names for n in (demos if name == "demos" else [name])))


def bundled_modules(names: Sequence[str]) -> list[str]:
    """The modules that define those of the targets that come with stridecheck."""
    heads = {name.partition(":")[0] for name in names}
    modules = [f"{builtin.__name__}.{head}" for head in BUILT_IN if head in heads]
    for name in sorted(heads - set(BUILT_IN)):
        modules += [entry.module for entry in entry_points(group=ENTRY_POINTS, name=name)]
    return [module for module in modules if module.startswith("stridecheck.")]


def load(name: str, imports: Sequence[str] = ()) -> Loaded:
    folders = [str(Path.cwd())]
    sys.path.insert(0, folders[0])
    with blaming(name):
        imported = tuple(_import(module, "module", folders).__name__ for module in imports)
        head, _, variant = name.partition(":")
        if head in BUILT_IN:
            home = import_module(f"{builtin.__name__}.{head}")
            if bool(variant) != (head in builtin.VARIANTS):
                raise unknown("target", name, listed_names())
            found = home.target(variant) if variant else home.target
        else:
            registered = entry_points(group=ENTRY_POINTS, name=name)
            place = next(iter(registered)).value if registered else name
            module, _, attribute = place.rpartition(":")
            if not module or not attribute.isidentifier():  # the colon may be a drive's
                module, attribute = place, ""
            home = _import(module, "target", folders)
            found = _attribute(home, attribute)
        return Loaded(name, _as_target(found), home, imported, tuple(folders))


def load_module(name: str, imports: Sequence[str], target: Target) -> Loaded:
    """A file or a module of the user's whose code runs on `target`."""
    folders = [str(Path.cwd())]
    sys.path.insert(0, folders[0])
    with blaming(name, f"{name} cannot be imported"):
        imported = tuple(_import(module, "module", folders).__name__ for module in imports)
        return Loaded(name, target, _import(name, "module", folders), imported, tuple(folders))


def _import(place: str, what: str, folders: list[str]) -> ModuleType:
    if place.endswith(".py"):
        return _import_file(Path(place), folders)
    top = place.partition(".")[0]
    if not all(map(str.isidentifier, place.split("."))) or not (
        find_spec(top) and find_spec(place)
    ):
        raise unknown(what, place, listed_names() if what == "target" else ())
    return import_module(place)


def _import_file(path: Path, folders: list[str]) -> ModuleType:
    if not path.is_file():
        raise BadInput(f"{path}: no such file")
    path = path.resolve()
    folders.insert(0, str(path.parent))
    sys.path.insert(0, str(path.parent))
    taken = sys.modules.get(path.stem)
    if taken is not None and getattr(taken, "__file__", None) == str(path):
        return taken
    spec = spec_from_file_location(f"{path.stem}-target" if taken else path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _attribute(module: ModuleType, attribute: str) -> Any:
    if not attribute:
        return vars(module)["target"] if isinstance(vars(module).get("target"), Target) else module
    if not hasattr(module, attribute):
        raise unknown(f"attribute of {module.__name__},", attribute, dir(module))
    return getattr(module, attribute)


def _as_target(found: Any) -> Target:
    """A Target, a function that makes one, or a library that is spelled as torch is."""
    if callable(found) and not isinstance(found, type):
        found = found()
    if isinstance(found, Target):
        return found
    return Target(
        library=found,
        description="A library that is spelled as torch is",
        unsupported=says_unsupported_by_subclass,
    )
