"""The two ways in: the command, and a pytest plugin that is idle until the suite is asked for.

pytest loads this in every project where stridecheck is installed, so it imports only the standard
library. Our packages have common names, and a user's own tests must go on finding their modules.
"""

import sys
from collections.abc import Generator
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_ROOT = Path(__file__).resolve().parent


def _ours(module: str) -> ModuleType:
    """Import from our `conformance`, even where a user's would be found first."""
    if "conformance" not in sys.modules:
        spec = PathFinder.find_spec("conformance", [str(_ROOT)])
        assert spec is not None
        assert spec.loader is not None
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    elif Path(sys.modules["conformance"].__file__ or "").resolve().parent.parent != _ROOT:
        raise ImportError(
            "your module 'conformance' has the name of one of stridecheck's packages and is "
            "already imported. Use the `stridecheck` command, or give pytest --noconftest"
        )
    return import_module(f"conformance.{module}")


def main() -> None:
    sys.exit(_ours("cli").main())


def _asks_for_suite(config: Any, args: list[str]) -> bool:
    suite = _ROOT / "conformance" / "suite"
    places = [config.invocation_params.dir / arg.partition("::")[0] for arg in args]
    places += [config.rootpath / path for path in config.getini("testpaths")]
    return any(
        place.name.startswith("conformance.suite") or place.resolve().is_relative_to(suite)
        for place in places
        if "\0" not in str(place)
    )


def pytest_load_initial_conftests(
    early_config: Any, parser: Any, args: list[str]
) -> Generator[None, Any, Any]:
    """Runs around the loading of a user's conftest.py, whose own options therefore come first."""
    result = yield
    if _asks_for_suite(early_config, args):
        try:
            plugin = _ours("suite.plugin")
        except ImportError as clash:
            raise sys.modules["pytest"].UsageError(f"stridecheck: {clash}") from None
        plugin.add_options(parser)
        early_config.pluginmanager.register(plugin, "stridecheck-suite")
    return result


# What `pytest.hookimpl(wrapper=True)` would set, without importing pytest for the command.
pytest_load_initial_conftests.pytest_impl = {"wrapper": True}  # type: ignore[attr-defined]
