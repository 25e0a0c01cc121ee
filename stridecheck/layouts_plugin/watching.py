"""Have each test watched for its calls, and send those on with its reports."""

import inspect
import os
import sys
from collections.abc import Generator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from stridecheck.layouts_plugin.options import call_mib


class Watching:
    """In each process that runs tests."""

    def __init__(self, config: pytest.Config, packages: list[str], faults: list[str]) -> None:
        self._config, self._packages = config, packages
        self._faults = faults
        self._environment = dict(os.environ)
        self._test_modules: set[str] = set()
        self._recorder: Any = None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """By now the tests' folders are on the path. Nothing is imported ahead of the tests."""
        for package in self._packages:
            if (top := package.partition(".")[0]) not in sys.modules and not find_spec(top):
                self._faults.append(f"{package} cannot be imported: there is no such module")
                items.clear()
        self._test_modules.update(module.__name__ for module in map(_module_of, items) if module)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._watching(item))

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        """xdist sends a report's attributes to the controller."""
        report = yield
        if self._recorder and (news := self._recorder.news()):
            report.stridecheck_calls = news
        return report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        try:
            return (yield)
        finally:
            for package in self._packages if session.items or session.testsfailed else ():
                if not self._config.pluginmanager.has_plugin("dsession"):
                    self._try_to_import(package)

    def _try_to_import(self, package: str) -> None:
        try:
            import_module(package)
        except Exception as error:
            self._faults.append(f"{package} cannot be imported: {type(error).__name__}: {error}")

    def _watching(self, item: pytest.Item) -> Generator[None, Any, Any]:
        if self._recorder is None and not self._faults:
            self._start_recording()
        if self._recorder is None:
            return (yield)
        _, separator, rest = item.nodeid.partition("::")
        name = os.path.relpath(item.path, self._config.invocation_params.dir) + separator + rest
        body = getattr(inspect.unwrap(getattr(item, "function", len)), "__code__", None)
        with self._recorder.watching(name, body, _module_of(item), self._files_of(item)):
            return (yield)

    def _start_recording(self) -> None:
        """It imports torch. If that fails, the tests still run."""
        try:
            from stridecheck.conformance.calls.recording.recorder import Recorder

            self._recorder = Recorder(
                self._packages, self._test_modules, self._environment, call_mib(self._config)
            )
        except Exception as error:
            self._faults.append(f"no call could be recorded: {type(error).__name__}: {error}")

    def _files_of(self, item: pytest.Item) -> list[tuple[str, str]]:
        conftests = [
            plugin
            for path, plugin in self._config.pluginmanager.list_name_plugin()
            if path.endswith("conftest.py") and item.path.is_relative_to(Path(path).parent)
        ]
        modules = [each for each in (*conftests, _module_of(item)) if isinstance(each, ModuleType)]
        return [(module.__name__, str(module.__file__)) for module in modules]


def _module_of(item: pytest.Item) -> ModuleType | None:
    """A doctest's module is not a test module."""
    return item.module if isinstance(item, pytest.Function) else None
