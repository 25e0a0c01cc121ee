"""What a reduced program still has that most programs lack, in words."""

from collections.abc import Iterator
from math import prod

from stridecheck.conformance.programs.causes.traits import MODEST, leaves
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.strategies.patterns import MAX_RANK

_FLOAT32_HOLDS = 2**24  # every whole number up to this


def needs(case: Traced) -> str:
    found = " and ".join(_needs(case))
    return found and f"{found}; it did not show in any simpler program that was tried"


def _needs(case: Traced) -> Iterator[str]:
    program, trace = case
    moments = [moment for call in trace.calls for moment in call]
    operands = [x.shape for moment in moments for x in moment.operands]
    shapes = operands + [x.shape for moment in moments for x in moment.tensors.values()]
    largest = max(operands or shapes, key=prod, default=())
    if prod(largest) > MODEST and max(largest) > 3:
        yield f"a tensor of about this size ({prod(largest):,} elements, shape {largest})"
    if (rank := max(map(len, shapes), default=0)) > MAX_RANK:
        yield f"{rank} dimensions"
    given = leaves([(step.args, step.kwargs) for step in program.setup + program.body])
    numbers = [abs(leaf) for leaf in given if type(leaf) in (int, float)]
    if max(numbers, default=0) > _FLOAT32_HOLDS:
        yield "values past 2**24"
    if len(program.calls) > 2:
        yield f"{len(program.calls)} calls"
