"""The plugin that pytest loads in every project. It is idle until a check is asked for."""

from collections.abc import Generator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from stridecheck.keyword_flags import NO_BOUNDS, SWITCHES, TRITON
from stridecheck.pytest_options import FLAG, Spellings, expanded, is_given, without_ours

SUITE = Path(__file__).with_name("conformance").resolve() / "suite"
_LAYOUTS = "stridecheck.layouts_plugin"


def _asks_for_suite(config: Any, args: list[str]) -> bool:
    places = [config.invocation_params.dir / arg.partition("::")[0] for arg in args]
    places += [config.rootpath / path for path in config.getini("testpaths")]
    return any(
        place.name.startswith("stridecheck.conformance.suite")
        or place.resolve().is_relative_to(SUITE)
        for place in places
        if "\0" not in str(place)
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: Any, parser: Any, args: list[str]
) -> Generator[None, Any, Any]:
    """Runs around the loading of a user's conftest.py, whose own options therefore come first."""
    # pytest would rewrite the assertions of all our modules, which takes a second or more.
    getattr(early_config.pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("stridecheck")
    if is_given(words := expanded(args), FLAG):
        # Or pytest would look for conftest.py in the package, and not among the tests.
        theirs = without_ours(words, [FLAG, *import_module(_LAYOUTS).OPTIONS])
        early_config.known_args_namespace.file_or_dir = parser.parse_known_args(theirs).file_or_dir
    if is_given(words, TRITON):  # a conftest.py may import Triton
        plugin = import_module("stridecheck.triton_plugin")
        plugin.start(bounds=not is_given(words, NO_BOUNDS))
        early_config.pluginmanager.register(plugin, "stridecheck-triton")
    result = yield
    words = expanded(args)  # another plugin may have added to them
    spellings = Spellings(parser, words)
    spellings.add(
        FLAG,
        action="append",
        metavar="PACKAGE",
        help="check that layouts make no difference to the calls that the tests make into PACKAGE",
    )
    for name, purpose in SWITCHES.items():
        spellings.add(name, action="store_true", help=purpose)
    if _asks_for_suite(early_config, words):
        plugin = import_module("stridecheck.suite_plugin")
        plugin.add_options(spellings)
        early_config.pluginmanager.register(plugin, "stridecheck-suite")
    if spellings.is_given(FLAG):
        layouts = import_module(_LAYOUTS)
        layouts.add_options(spellings)
        early_config.pluginmanager.register(layouts, "stridecheck-layouts")
    return result
