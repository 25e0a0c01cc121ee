"""Which way a driver is checked."""

from conformance.modes.calls import Calls
from conformance.modes.interface import AnyMode
from conformance.modes.op_by_op import OpByOp
from conformance.modes.whole_program import WholeProgram
from conformance.observe.driver import Driver


def mode_of(driver: Driver) -> AnyMode:
    if driver.of_calls:
        return Calls()
    return WholeProgram() if driver.target.compile else OpByOp()
