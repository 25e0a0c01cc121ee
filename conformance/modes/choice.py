"""Which way a driver is checked."""

from stridecheck.conformance.modes.calls import Calls
from stridecheck.conformance.modes.interface import AnyMode
from stridecheck.conformance.modes.op_by_op import OpByOp
from stridecheck.conformance.modes.whole_program import WholeProgram
from stridecheck.conformance.observe.driver import Driver


def mode_of(driver: Driver) -> AnyMode:
    if driver.of_calls:
        return Calls()
    return WholeProgram() if driver.target.compile else OpByOp()
