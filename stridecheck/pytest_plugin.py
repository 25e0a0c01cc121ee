"""The plugin that pytest loads in every project. It is idle until a check is asked for."""

from collections.abc import Generator
from importlib import import_module
from typing import Any

import pytest

from stridecheck.packages import ROOT, claim
from stridecheck.pytest_options import FLAG, Spellings, is_given, without_ours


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
    layouts = import_module("stridecheck.layouts_plugin") if is_given(args, FLAG) else None
    if layouts:  # or pytest would look for conftest.py in the package, and not among the tests
        theirs = without_ours(args, [FLAG, *layouts.OPTIONS])
        early_config.known_args_namespace.file_or_dir = parser.parse_known_args(theirs).file_or_dir
    result = yield
    spellings = Spellings(parser, args)
    spellings.add(
        FLAG,
        action="append",
        metavar="PACKAGE",
        help="check that layouts make no difference to the calls that the tests make into PACKAGE",
    )
    if _asks_for_suite(early_config, args):
        try:
            plugin = claim("stridecheck.suite_plugin")
        except ImportError as clash:
            raise pytest.UsageError(f"stridecheck: {clash}") from None
        plugin.add_options(spellings)
        early_config.pluginmanager.register(plugin, "stridecheck-suite")
    if layouts and spellings.is_given(FLAG):
        layouts.add_options(spellings)
        early_config.pluginmanager.register(layouts, "stridecheck-layouts")
    return result
