"""`pytest --check-layouts`: record calls while the tests run, and check them afterwards.

The tests' process is theirs. Our packages leave no name in it, and the checks run in another.
"""

import inspect
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Generator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from stridecheck.packages import claim, out_of_the_way
from stridecheck.pytest_options import FLAG, PREFIX, Spellings

# Each is passed on to `stridecheck check`.
OPTIONS = {
    "out": ("DIR", "where the report goes"),
    "baseline": ("FILE", "known findings, which do not fail the run"),
    "ops": ("a,b", "check only these functions"),
    "skip-ops": ("a,b", "leave these functions out"),
    "time": ("SECONDS", "how long to spend on each package (600)"),
    "timeout": ("SECONDS", "how long one call may take, with its backward pass (30)"),
    "examples": ("N", "drawn layouts for each call, after the named ones (20)"),
    "seed": ("N", "for the drawn layouts (0)"),
    "jobs": ("N", "worker processes; by default one for each core"),
    "fail-on": ("KIND|never", "fail on this kind and worse"),
}


def add_options(spellings: Spellings) -> None:
    for name, (placeholder, purpose) in OPTIONS.items():
        action = "append" if name.endswith("ops") else "store"
        spellings.add(name, metavar=placeholder, help=purpose, action=action)
    spellings.add(
        "update-baseline", action="store_true", help="rewrite --baseline FILE from this run"
    )


def pytest_configure(config: pytest.Config) -> None:
    if any(config.getoption(name, False) for name in ("help", "version", "collectonly")):
        return
    given = (name.strip() for names in config.getoption(PREFIX + FLAG) for name in names.split(","))
    packages = list(dict.fromkeys(name.rstrip("/") for name in given))
    checks = None if hasattr(config, "workerinput") else _Checks(config, packages)
    if checks:
        config.pluginmanager.register(checks)
    config.pluginmanager.register(_Recording(config, packages, checks))


class _Recording:
    """In each process that runs tests."""

    def __init__(
        self, config: pytest.Config, packages: list[str], checks: "_Checks | None"
    ) -> None:
        self._config, self._packages = config, packages
        self._faults = checks.faults if checks else config.workeroutput.setdefault(FLAG, [])  # type: ignore[attr-defined]
        self._environment = getattr(config, "workerinput", {}).get(FLAG) or dict(os.environ)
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
        if self._recorder is None:
            with out_of_the_way():
                recording = claim("conformance.recording.recorder")
            self._recorder = recording.Recorder(
                self._packages, self._test_modules, self._environment
            )
        _, separator, rest = item.nodeid.partition("::")
        name = os.path.relpath(item.path, self._config.invocation_params.dir) + separator + rest
        body = getattr(inspect.unwrap(getattr(item, "function", len)), "__code__", None)
        with self._recorder.watching(name, body, _module_of(item), self._files_of(item)):
            return (yield)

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


class _Checks:
    """In the process that the user started."""

    def __init__(self, config: pytest.Config, packages: list[str]) -> None:
        self.faults: list[str] = []
        self._config, self._packages = config, packages
        self._environment = dict(os.environ)
        self._output = ""
        folder = tempfile.TemporaryDirectory(prefix="stridecheck-")
        config.add_cleanup(folder.cleanup)
        self._words = ["check", *packages, f"--recordings={folder.name}", *_passed_on(config)]
        with out_of_the_way():
            self._spool = claim("conformance.recording.spool").Spool(folder.name)
            fault = claim("stridecheck.cli.check_recorded").fault_in(packages, self._words)
        if fault:
            pytest.exit(f"stridecheck: {fault}", returncode=2)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[FLAG] = self._environment

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.faults += getattr(node, "workeroutput", {}).get(FLAG, [])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := vars(report).pop("stridecheck_calls", None):
            self._spool.take(news)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        stopped = exitstatus in (2, 3, 4) and not session.shouldstop
        if self.faults:
            self._output, session.exitstatus = f"stridecheck: {self.faults[0]}", 2
        elif stopped:
            self._output = "No call was checked, as the tests did not run to their end."
        else:
            status = self._check()
            session.exitstatus = status or exitstatus
            if status:  # pytest's own last line may well say that all passed
                self._output += f"The layout check makes the exit status {status}."

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("layouts")
        terminalreporter.write_line(self._output.rstrip())

    def _check(self) -> int:
        for package in self._packages:
            self._spool.seal(package)
        started = self._config.invocation_params
        command = shlex.join(["pytest", *map(str, started.args)])
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "stridecheck", *self._words, f"--started-as={command}"],
            cwd=started.dir,
            env=self._environment | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as checks:
            try:
                self._output = checks.communicate()[0]
            except KeyboardInterrupt:  # it has had one too, and writes what it has
                self._output = checks.communicate()[0]
        return checks.returncode if checks.returncode in (0, 1) else 2


def _passed_on(config: pytest.Config) -> list[str]:
    words = ["--update-baseline"] * config.getoption(PREFIX + "update-baseline")
    for name in OPTIONS:
        given = config.getoption(PREFIX + name)
        values = given if isinstance(given, list) else [] if given is None else [given]
        words += [f"--{name}={value}" for value in values]
    return words
