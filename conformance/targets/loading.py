"""From a target's name to its Target."""

import ast
import pkgutil
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from stridecheck.conformance.targets import builtin
from stridecheck.conformance.targets.faults import blaming
from stridecheck.conformance.targets.target import Target
from stridecheck.conformance.targets.unsupported import says_unsupported_by_subclass
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import unknown
from stridecheck.reports.record import KINDS, TargetRun

ENTRY_POINTS = "stridecheck.targets"
BUILT_IN = [module.name for module in pkgutil.iter_modules(builtin.__path__)]
EAGER_TARGET = "eager"
_LAYERS = [name for name in BUILT_IN if name not in builtin.VARIANTS]


class Loaded(NamedTuple):
    name: str
    target: Target
    home: ModuleType  # the module that defines the target
    imports: tuple[str, ...]  # imported first, for their effects
    folders: tuple[str, ...]  # added to sys.path, in its order

    @property
    def is_eager(self) -> bool:
        return self.name == EAGER_TARGET

    @property
    def held_to(self) -> frozenset[str]:
        return frozenset(KINDS) - set(self.target.not_promised)

    @property
    def built_on(self) -> tuple[str, ...]:
        below = self.target.built_on
        return (below,) if isinstance(below, str) else tuple(below or ())

    def require_known(self, what: str, names: Iterable[str], known: Collection[str]) -> None:
        for name in names:
            if name not in known:
                raise BadInput(f"target {self.name!r}: {unknown(what, name, known)}")

    def empty_run(self) -> TargetRun:
        target = self.target
        library = getattr(target.library, "__name__", "").partition(".")[0]
        environment = versions_of([library, "torch"]) | dict(target.environment)
        return TargetRun(self.name, target.description, target.demo, environment)


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """Of those that are imported, and that tell."""
    held = {name: vars(sys.modules[name]) for name in packages if name in sys.modules}
    return {name: str(held[name]["__version__"]) for name in held if "__version__" in held[name]}


def listed_names() -> list[str]:
    """The targets that have a name of their own. `name:variant` passes `variant` to the file."""
    names = []
    for name in BUILT_IN:
        variants = builtin.VARIANTS.get(name)
        names += [f"{name}:{variant}" for variant in variants] if variants else [name]
    names.sort(key=lambda name: (name != EAGER_TARGET, name.startswith("demo:")))
    return names + sorted(entry_points(group=ENTRY_POINTS).names)


def expand(names: Sequence[str]) -> list[str]:
    """`demos` stands for every demo."""
    demos = [f"demo:{variant}" for variant in builtin.VARIANTS["demo"]]
    return list(dict.fromkeys(n for name in names for n in (demos if name == "demos" else [name])))


def bundled_modules(name: str) -> list[str]:
    """The module that defines a target, if it comes with stridecheck."""
    if (head := re.split("[:(]", name)[0]) in BUILT_IN:
        return [f"{builtin.__name__}.{head}"]
    modules = [entry.module for entry in entry_points(group=ENTRY_POINTS, name=head)]
    return [module for module in modules if module.startswith("stridecheck.")]


def name_with(name: str, keywords: dict[str, Any]) -> str:
    """Of a `torch.compile` target that is given these too."""
    given = ", ".join(f"{key}={x!r}" for key, x in keywords.items() if x not in (None, {}))
    full = f"{name}({given})" if given else name
    return "aot_eager_dynamic" if full == "aot_eager(dynamic=True)" else full


def load(name: str, imports: Sequence[str] = ()) -> Loaded:
    if written := re.fullmatch(r"(.+?)(\(\w+=.*\))", name):
        from stridecheck.conformance.targets.dynamo import with_keywords  # it imports torch

        loaded = load(written[1], imports)
        try:
            call: Any = ast.parse(f"_{written[2]}", mode="eval").body
            keywords = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
        except (AttributeError, SyntaxError, ValueError):
            raise BadInput(f"target {name!r}: write plain values, as in (dynamic=True)") from None
        with blaming(name):
            return loaded._replace(name=name, target=with_keywords(loaded.target, keywords))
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
        loaded = Loaded(name, _as_target(found), home, imported, tuple(folders))
        loaded.require_known("kind", loaded.target.not_promised, KINDS)
        loaded.require_known("built_on", loaded.built_on, _LAYERS)
        return loaded


def load_module(name: str, imports: Sequence[str]) -> Loaded:
    """A file or a module of the user's, whose code runs on eager PyTorch."""
    target = load(EAGER_TARGET).target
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
