"""Gather the recorded calls, and have them checked once the tests have ended."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from stridecheck.cli.check_recorded import fault_in
from stridecheck.conformance.calls.recording.spool import Spool
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.harness.workers.folders import removing
from stridecheck.layouts_plugin.options import call_mib, misleading, passed_on
from stridecheck.pytest_options import FLAG


class Checks:
    """In the process that the user started."""

    def __init__(self, config: pytest.Config, packages: list[str], faults: list[str]) -> None:
        self._faults = faults
        self._config, self._packages = config, packages
        self._environment = dict(os.environ)
        self._output = ""
        self._cleanup, folder = ExitStack(), ""
        config.add_cleanup(self._cleanup.close)
        with suppress(OSError):  # the tests run even so
            folder = self._cleanup.enter_context(removing(tempfile.mkdtemp(prefix="stridecheck-")))
        self._words = ["check", *packages, f"--recordings={folder}", *passed_on(config)]
        if fault := fault_in(packages, self._words):
            pytest.exit(f"stridecheck: {fault}", returncode=2)
        self._spool = Spool(folder, call_mib(config))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._faults += getattr(node, "workeroutput", {}).get(FLAG, [])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := vars(report).pop("stridecheck_calls", None):
            try:
                self._spool.take(news)
            except Exception as error:  # or the tests would stop
                self._faults.append(f"a call could not be kept: {type(error).__name__}: {error}")

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        stopped = exitstatus in (2, 3, 4) and not session.shouldstop
        if self._faults:
            self._output, session.exitstatus = f"stridecheck: {self._faults[0]}", 2
        elif stopped:
            self._output = "No call was checked, as the tests did not run to their end."
        else:
            status = self._check() if self._seal() else 2
            session.exitstatus = status or exitstatus
            if status:  # pytest's own last line may well say that all passed
                self._output += f"The layout check makes the exit status {status}."

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("layouts")
        terminalreporter.write_line(self._output.rstrip())
        for warning in misleading(self._config):
            terminalreporter.write_line(warning, yellow=True)

    def _seal(self) -> bool:
        try:
            for package in self._packages:
                self._spool.seal(package)
        except OSError as error:
            names = ", ".join(sorted(self._spool.functions())) or "any function"
            why = f"the temporary folder cannot be written ({error.strerror})"
            self._output = f"stridecheck: could not record the calls of {names}, as {why}.\n"
        return not self._output

    def _check(self) -> int:
        """A request to stop is passed on, and the checks then report what they have."""
        started = self._config.invocation_params
        command = shlex.join(["pytest", *map(str, started.args)])
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "stridecheck", *self._words, f"--started-as={command}"],
            cwd=started.dir,
            env=self._environment | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.PIPE,  # it stops when this closes, as when we are killed
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as checks:
            # It lasts until pytest ends, so that a second request cannot cost the summary.
            self._cleanup.enter_context(stopping.handled_by(lambda *_: checks.terminate()))
            assert checks.stdout is not None
            self._output = checks.stdout.read()
            checks.wait()
        return checks.returncode if checks.returncode in (0, 1) else 2
