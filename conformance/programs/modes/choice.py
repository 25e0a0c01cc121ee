"""Which way a driver is checked."""

from stridecheck.conformance.calls.checker import Calls
from stridecheck.conformance.harness.interface import AnyMode
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.conformance.programs.observe.driver import Driver


def mode_of(driver: Driver) -> AnyMode:
    if driver.of_calls:
        return Calls()
    return WholeProgram() if driver.target.compile else OpByOp()
