"""The plugin that pytest loads in every project. It is idle until the suite is asked for."""

from collections.abc import Generator
from typing import Any

import pytest

from stridecheck.packages import ROOT, claim


def _asks_for_suite(config: Any, args: list[str]) -> bool:
    suite = ROOT / "conformance" / "suite"
    places = [config.invocation_params.dir / arg.partition("::")[0] for arg in args]
    places += [config.rootpath / path for path in config.getini("testpaths")]
    return any(
        place.name.startswith("conformance.suite") or place.resolve().is_relative_to(suite)
        for place in places
        if "\0" not in str(place)
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: Any, parser: Any, args: list[str]
) -> Generator[None, Any, Any]:
    """Runs around the loading of a user's conftest.py, whose own options therefore come first."""
    result = yield
    if _asks_for_suite(early_config, args):
        try:
            plugin = claim("stridecheck.suite_plugin")
        except ImportError as clash:
            raise pytest.UsageError(f"stridecheck: {clash}") from None
        plugin.add_options(parser, args)
        early_config.pluginmanager.register(plugin, "stridecheck-suite")
    return result
