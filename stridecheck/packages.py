"""The four packages behind this one have common names, which a user's project may have too."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("conformance", "reference_impl", "reports", "strategies")
_set_aside: dict[str, ModuleType] = {}


def claim(module: str) -> ModuleType:
    """Import a module that needs our packages. They keep their names from now on."""
    if "conformance" not in sys.modules:  # which claims the other three
        spec = PathFinder.find_spec("conformance", [str(ROOT)])
        assert spec is not None
        assert spec.loader is not None
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    elif _is_theirs(find_spec("conformance")):
        raise ImportError(
            "your module 'conformance' has the name of one of stridecheck's packages and is "
            "already imported. Use the `stridecheck` command, or give pytest --noconftest"
        )
    return import_module(module)


def borrow(module: str) -> ModuleType:
    """As `claim`, but a name that the user has a module for is theirs again afterwards."""
    clashes = [name for name in _PACKAGES if _is_theirs(find_spec(name))]
    theirs = {name: sys.modules.pop(name) for name in clashes if name in sys.modules}
    sys.modules.update({name: _set_aside[name] for name in clashes if name in _set_aside})
    try:
        claim("conformance").claim_packages()
        return import_module(module)
    finally:
        _set_aside.update({name: sys.modules.pop(name) for name in clashes if name in sys.modules})
        sys.modules.update(theirs)


@contextmanager
def out_of_the_way() -> Iterator[None]:
    """While a user's script runs, it finds its own modules by those names."""

    def remove() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]
        return {name: sys.modules.pop(name) for name in names}

    ours = remove()
    try:
        yield
    finally:
        remove()
        sys.modules.update(ours)


def _is_theirs(spec: ModuleSpec | None) -> bool:
    return spec is not None and Path(spec.origin or "/").resolve().parent != ROOT / spec.name
