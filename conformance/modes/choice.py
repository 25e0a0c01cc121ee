"""Which way a target runs programs."""

from conformance.interface.target import Target
from conformance.modes.interface import Mode
from conformance.modes.op_by_op import OpByOp
from conformance.modes.whole_program import WholeProgram


def mode_of(target: Target) -> Mode:
    return WholeProgram() if target.compile else OpByOp()
