"""Our packages have common names. This keeps them apart from a user's modules of the same name."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SIBLINGS = ("reference_impl", "strategies", "reports")  # in import order
_OURS = "conformance"
_behind: dict[str, ModuleType] = {}


def is_foreign(name: str, spec: ModuleSpec | None) -> bool:
    if spec is None:
        return False
    return spec.origin is None or Path(spec.origin).resolve().parent != ROOT / name


def claim_packages() -> None:
    """Load ours by location wherever a user's module would be found first."""
    path = os.environ.get("PYTHONPATH", "")
    first = PathFinder.find_spec(_OURS, path.split(os.pathsep)) if path else None
    if first and first.origin and is_foreign(_OURS, first):  # our workers must find ours
        os.environ["PYTHONPATH"] = f"{ROOT}{os.pathsep}{path}"
    for name in SIBLINGS:
        if not is_foreign(name, find_spec(name)):
            continue
        if name in sys.modules:
            raise ImportError(
                f"your module {name!r} has the name of one of stridecheck's packages and is "
                "already imported. Use the `stridecheck` command, or give pytest --noconftest"
            )
        spec = PathFinder.find_spec(name, [str(ROOT)])
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def shadowed(path: list[str]) -> list[str]:
    """Those of our packages whose names a user has modules for. A bare folder is not one."""
    specs = {name: PathFinder.find_spec(name, path) for name in SIBLINGS}
    return [
        name
        for name, spec in specs.items()
        if spec
        and is_foreign(name, spec)
        and (
            spec.origin
            or any(any(Path(d).glob("*.py")) for d in spec.submodule_search_locations or ())
        )
    ]


@contextmanager
def users_modules_first() -> Iterator[None]:
    """While a user's code is being imported, let it find its own modules by those names."""
    names = shadowed(_users_path())

    def remove() -> dict[str, object]:
        keys = [key for key in sys.modules if key.partition(".")[0] in names]
        return {key: sys.modules.pop(key) for key in keys}

    _share_our_name()
    ours = remove()
    try:
        yield
    finally:
        remove()
        sys.modules.update(ours)  # type: ignore[arg-type]


def _share_our_name() -> None:
    """An adapter imports our `conformance`, so a user's cannot take its place. It goes behind."""
    ours, theirs = sys.modules[_OURS], PathFinder.find_spec(_OURS, _users_path())
    for folder in (theirs and theirs.submodule_search_locations) or ():
        if folder not in ours.__path__:
            ours.__path__.append(folder)


def users_attribute(name: str) -> Any:
    """What a user's own `conformance` has by this name. It is run only once it is needed."""
    wanted = not name.startswith("__") and not find_spec(f"{_OURS}.{name}")
    spec = PathFinder.find_spec(_OURS, _users_path()) if wanted else None
    if spec is None or spec.origin is None:
        raise AttributeError(f"module {_OURS!r} has no attribute {name!r}")
    if spec.origin not in _behind:
        assert spec.loader is not None
        spec.loader.exec_module(_behind.setdefault(spec.origin, module_from_spec(spec)))
    return getattr(_behind[spec.origin], name)


def _users_path() -> list[str]:
    """Where there is no copy of stridecheck. A clone and an installed one may both be there."""
    return [entry for entry in sys.path if not Path(entry, "stridecheck", "packages.py").exists()]
