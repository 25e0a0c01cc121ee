"""What pytest needs once the suite is asked for: options, a header, and the report."""

import json
import os
import re
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from stridecheck.conformance.harness.session import environment
from stridecheck.conformance.harness.settings.project_file import report_folder
from stridecheck.conformance.harness.settings.schema import SETTINGS
from stridecheck.conformance.harness.triage.baseline import Addition
from stridecheck.conformance.harness.workers import stopping
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.suite.state import RUN, STATE, Sent, State
from stridecheck.pytest_options import PREFIX, Spellings
from stridecheck.pytest_plugin import SUITE
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports import output
from stridecheck.reports.codec import decode
from stridecheck.reports.headline import last_line, warnings
from stridecheck.reports.merge import add_run
from stridecheck.reports.record import Report, TargetRun
from stridecheck.reports.verdict import Excuse, exit_status

# xdist has its own ways to spread work, and each test has its own budget.
_NAMES = [name for name in SETTINGS if name not in ("jobs", "time")]


def add_options(spellings: Spellings) -> None:
    for name in _NAMES:
        typed, purpose = SETTINGS[name]
        spellings.add(
            name,
            metavar=typed.placeholder,
            help="programs for each op's test" if name == "examples" else purpose,
            action="append" if typed.repeatable else "store",
        )
    spellings.add(
        "update-baseline", action="store_true", help="rewrite --baseline FILE from this run"
    )


@pytest.hookimpl(trylast=True)  # Hypothesis has loaded its profile by then
def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("help") or config.getoption("version"):
        return
    given = {name: config.getoption(PREFIX + name) for name in _NAMES}
    if given["seed"] is None:
        given["seed"] = _hypothesis_seed(config)
    from_controller = getattr(config, "workerinput", {}).get("stridecheck")
    try:
        state = State.received(from_controller) if from_controller else _state(config, given)
    except BadInput as bad:
        config.pluginmanager.set_blocked("terminalreporter")  # or it would say this again
        pytest.exit(f"stridecheck: {bad}", returncode=2)
    config.stash[STATE] = state
    config.add_cleanup(state.close)
    if not from_controller:
        config.add_cleanup((signals := ExitStack()).close)
        signals.enter_context(stopping.handled_by(stopping.interrupting_once()))
        config.pluginmanager.register(_Controller(config, state))


def _hypothesis_seed(config: pytest.Config) -> str | None:
    """It may be any text. Hypothesis itself prints numbers of 39 digits."""
    text: str | None = config.getoption("--hypothesis-seed", None)
    if text is None or re.fullmatch(r"[0-9]{1,18}", text):
        return text
    return str(zlib.crc32(os.fsencode(text)))


def _state(config: pytest.Config, given: dict[str, Any]) -> State:
    if out := report_folder(given["out"], default=""):  # without one, a pass writes no report
        output.withdraw_pass(out)
    updating = config.getoption(PREFIX + "update-baseline")
    rerun = any(config.getoption(name, False) for name in ("lf", "failedfirst", "stepwise"))
    state = State.asked_for(given, updating, rerun)
    targets = state.targets  # a wrong name is said here
    if state.settings.out:
        output.prepare(state.settings.out)
    # A target that cannot load is one message, not a failure of every test. Workers named with
    # --tx are left to themselves: their machines may have what this one lacks.
    if config.getoption("numprocesses", None) or not config.getoption("tx", None):
        for name in targets:
            state.runner(name).pool.rest()
    return state


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
    """xdist sends a report's attributes to the controller, so findings need no shared disk."""
    report = yield
    if call.when == "call" and RUN in item.stash:
        report.stridecheck_run = item.stash[RUN]
        del item.stash[RUN]
    if call.excinfo and not call.excinfo.errisinstance(
        (pytest.fail.Exception, pytest.skip.Exception)
    ):
        report.stridecheck_broken = item.path.resolve().parent == SUITE
    return report


class _Controller:
    """Gathers every test's run, in the process that the user started."""

    def __init__(self, config: pytest.Config, state: State) -> None:
        self._config = config
        self._state = state
        self._runs: dict[str, TargetRun] = {}
        self._additions: dict[str, list[Addition]] = {}
        self._broken = False
        self._lines: list[str] = []

    def pytest_report_header(self) -> str:
        versions = environment()
        return (
            f"stridecheck {versions.get('stridecheck')}: torch {versions.get('torch')}, "
            f"target {', '.join(self._state.targets)}, seed {self._state.settings.seed}"
        )

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["stridecheck"] = self._state.sent()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._broken |= getattr(report, "stridecheck_broken", False)
        if sent := vars(report).pop("stridecheck_run", None):
            found = decode(Sent, json.loads(sent), report.nodeid)
            run = found.run
            self._additions.setdefault(run.name, []).extend(found.additions)
            add_run(self._runs.setdefault(run.name, TargetRun(run.name)), run)

    @stopping.deferred()
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        state = self._state
        if self._broken:
            session.exitstatus = 2
        if not self._runs:
            return
        runs = [self._runs[name] for name in state.targets if name in self._runs]
        stopped = (
            exitstatus == pytest.ExitCode.INTERRUPTED or bool(session.shouldfail) or self._broken
        )
        command = " ".join(["pytest", *map(str, self._config.invocation_params.args)])
        excuse = Excuse.of(state.baseline.updating, state.settings.fail_on)
        report = Report(environment(), runs, (hide(command),), partial=stopped, excuse=excuse.value)
        fails = any(finding.fails for run in runs for finding in run.findings)
        try:
            if state.settings.out or self._broken or fails:
                output.write(report, state.folder)
                self._lines.append(f"Report: {Path(state.folder, 'report.html')}")
            if state.baseline.updating and not stopped:
                self._lines += state.baseline.update(report, self._additions)
        except BadInput as bad:
            self._lines.append(f"stridecheck: {bad}")
            session.exitstatus = 2
        self._lines += warnings(report)
        status = exit_status(report, excuse)
        if status or not session.exitstatus:  # else it is another test that failed
            self._lines.append(last_line(report, status))
        session.exitstatus = session.exitstatus or status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._lines:
            terminalreporter.write_line(line)
