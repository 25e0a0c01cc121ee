"""Where in a program's trace something happened."""

from collections.abc import Iterable, Sequence
from typing import Any

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.tally import Compared
from stridecheck.reference_impl.layout.classes import classify
from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.program.trace import Moment, Trace

SETUP = -1  # in place of the index of a call


def moments_until(divergence: Divergence, trace: Trace) -> list[Moment]:
    """The moments of the call that diverged, up to the one that did."""
    moments = trace.setup if divergence.call == SETUP else trace.calls[divergence.call]
    return moments[: divergence.at + 1]


def step_before(divergence: Divergence, trace: Trace) -> Step | None:
    steps = (moment.step for moment in reversed(trace.setup + moments_until(divergence, trace)))
    return next(filter(None, steps), None)


def tallied(moments: Iterable[Moment]) -> list[Compared]:
    return [
        (step.op, error is not None, classify(operands[0].layout) if operands else ())
        for step, error, operands, _ in moments
        if step
    ]


def first_difference(expected: Sequence[Any], actual: Sequence[Any]) -> int:
    pairs = enumerate(zip(expected, actual))
    return next((at for at, (e, a) in pairs if e is not None and e != a), 0)
