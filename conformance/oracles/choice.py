"""Which oracle says what should happen. The rest of the engine sees only the trace."""

from collections.abc import Callable
from typing import Any, NamedTuple

from conformance.oracles import eager
from reference_impl.program import Program, Step
from reference_impl.program.interpret import Scope
from reference_impl.program.trace import REFERENCE, Evaluate, Traced, record
from reference_impl.registry import OPS


class Oracle(NamedTuple):
    name: str
    judges: Callable[[Step], bool]
    evaluate: Evaluate


# A step goes to the first that can judge it. Only the reference knows what is unspecified.
ORACLES = (
    Oracle("reference", lambda step: step.op in OPS, REFERENCE.call),
    Oracle("eager", lambda step: True, eager.evaluate),
)


def expect(program: Program, stepwise: bool) -> Traced:
    """What a target should show after each step, or else only at the end of each call."""
    return Traced(program, record(program, stepwise, evaluate))


def evaluate(step: Step, scope: Scope) -> Any:
    return _oracle_for(step).evaluate(step, scope)


def oracle_of(program: Program) -> str:
    """The name of the last resort that a program needs."""
    needed = map(_oracle_for, program.setup + program.body)
    return max(needed, key=ORACLES.index, default=ORACLES[0]).name


def _oracle_for(step: Step) -> Oracle:
    return next(oracle for oracle in ORACLES if oracle.judges(step))
