"""Write up a finding as a program's or as a call's. Nothing is run on the target."""

from functools import partial
from typing import TYPE_CHECKING, cast

from stridecheck.conformance.calls.checker import Calls
from stridecheck.conformance.calls.writeup.finding import write_up_call
from stridecheck.conformance.harness.interface import AnyMode
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.modes.choice import mode_of
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.writeup.finding import write_up
from stridecheck.conformance.programs.writeup.script import repro_script
from stridecheck.reports import record
from stridecheck.strategies.calls.choice import target_in

if TYPE_CHECKING:
    from stridecheck.conformance.calls.files.subject import FileDriver
    from stridecheck.conformance.calls.samples.subject import SampleDriver


def write_up_with_script(driver: Driver, finding: Finding) -> record.Finding:
    if not driver.of_calls:
        return write_up(driver.loaded.name, mode_of(driver), finding, partial(repro_script, driver))
    # These are imported late, since the runner's process imports no torch.
    from stridecheck.conformance.calls.recording.subject import RecordedDriver

    if isinstance(driver, RecordedDriver):
        from stridecheck.conformance.calls.recording.script import write_up_recorded

        return write_up_recorded(driver, finding)
    if target_in(driver.loaded.name):
        from stridecheck.conformance.calls.samples.script import write_up_sample

        return write_up_sample(cast("SampleDriver", driver), finding)
    from stridecheck.conformance.calls.files.script import FileScript

    script = FileScript(cast("FileDriver", driver), finding).text()
    return write_up_call(driver.loaded.name, finding, script)


def write_up_without_script(
    name: str, mode: AnyMode, finding: Finding, error: BaseException
) -> record.Finding:
    """The finding must reach the report even if its target can no longer be loaded."""
    why = f"stridecheck could not write this script, so replay the case: {str(error) or 'stopped'}"
    script = f"raise SystemExit({hide(why)!a})\n"
    if isinstance(mode, Calls):
        return write_up_call(name, finding, script)
    return write_up(name, mode, finding, lambda *_: (script, ""))
