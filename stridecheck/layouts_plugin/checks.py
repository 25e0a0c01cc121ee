"""Gather the recorded calls, and have them checked once the tests have ended."""

import os
import shlex
import subprocess
import sys
import tempfile
from typing import Any

import pytest

from stridecheck.layouts_plugin.options import misleading, passed_on
from stridecheck.packages import claim, out_of_the_way
from stridecheck.pytest_options import FLAG


class Checks:
    """In the process that the user started."""

    def __init__(self, config: pytest.Config, packages: list[str], faults: list[str]) -> None:
        self._faults = faults
        self._config, self._packages = config, packages
        self._environment = dict(os.environ)
        self._output = ""
        folder = tempfile.TemporaryDirectory(prefix="stridecheck-")
        config.add_cleanup(folder.cleanup)
        self._words = ["check", *packages, f"--recordings={folder.name}", *passed_on(config)]
        with out_of_the_way():
            self._spool = claim("conformance.recording.spool").Spool(folder.name)
            fault = claim("stridecheck.cli.check_recorded").fault_in(packages, self._words)
        if fault:
            pytest.exit(f"stridecheck: {fault}", returncode=2)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._faults += getattr(node, "workeroutput", {}).get(FLAG, [])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := vars(report).pop("stridecheck_calls", None):
            self._spool.take(news)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        stopped = exitstatus in (2, 3, 4) and not session.shouldstop
        if self._faults:
            self._output, session.exitstatus = f"stridecheck: {self._faults[0]}", 2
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
        for warning in misleading(self._config):
            terminalreporter.write_line(warning, yellow=True)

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
