"""What makes two reduced failures one bug. Baselines go by this, which is finer than a cause."""

from typing import Any, NamedTuple

from stridecheck.conformance.harness.findings import Divergence, Identity
from stridecheck.conformance.harness.symptoms import looks_stray, symptom_of, wrong_numbers
from stridecheck.conformance.programs.causes.traits import (
    argument_traits,
    operand_traits,
    tensor_traits,
)
from stridecheck.conformance.programs.moments import SETUP, moments_until
from stridecheck.conformance.programs.oracles.choice import evaluate
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program.trace import Traced, run_steps, storages


class Form(NamedTuple):
    """A program, but for its sizes and the values of its arguments."""

    steps: tuple[tuple[str, int], ...]  # each op, and the step that made its first operand
    calls: int
    traits: tuple[str, ...]  # of all operands and arguments, in order


def identity_of(case: Traced, divergence: Divergence) -> Identity:
    program = case.program
    inputs = {*program.params, *(name for step in program.setup for name in step.results)}
    place = (
        divergence.call == SETUP,
        divergence.run > 0,
        not inputs.isdisjoint(divergence.names[:1]),
    )
    return Identity(
        form_of(case), divergence.kind, symptom_of(divergence), manner_of(case, divergence), place
    )


def form_of(case: Traced) -> Form:
    program, trace = case
    makers = {name: at for at, step in enumerate(program.body) for name in step.results}
    steps = tuple((step.op, makers.get(next(iter(step.operands), ""), -1)) for step in program.body)
    traits = operand_traits(trace).union(*map(argument_traits, program.body))
    outer = run_steps(program.setup, {}, evaluate)
    for call in program.calls:
        if "shared storage" in tensor_traits([outer[name] for name in call if name in outer]):
            traits.add("aliased inputs")
    return Form(steps, len(program.calls), tuple(sorted(traits)))


def manner_of(case: Traced, divergence: Divergence) -> str:
    """In what way a result is wrong, as far as reduction can keep that while sizes change."""
    aspect, expected, actual = divergence[1:4]
    if not divergence.names or aspect not in ("strides", "offset", "shape", "values", "memory"):
        return ""
    if isinstance(actual, str):
        return "unreadable"
    x = moments_until(divergence, case.trace)[-1].seen[divergence.names[0]]
    if aspect == "strides":
        return "dense" if Layout(x.shape, actual).is_dense() else "not dense"
    if aspect == "offset":
        return "shifted" if actual else "at the start"
    if aspect == "shape":
        return "the same rank" if len(actual) == len(expected) else "another rank"
    # Any bug may hit on a value that is there, and a stray read may give anything at all.
    computed = not looks_stray(divergence) and wrong_numbers(divergence) - _held(case, x)
    return "values from nowhere" if computed else ""


def _held(case: Traced, x: Observation) -> set[Any]:
    """Zero, and what any of the program's storages holds at its start or its end."""
    operands = (y for call in case.trace.calls for moment in call for y in moment.operands)
    at_the_start = storages(run_steps(case.program.setup, {}, evaluate))
    every = {x.storage, *at_the_start, *(y.storage for y in operands)}
    return {0, *x.values, *(cell for storage in every for cell in storage.cells(DTYPES[x.dtype]))}
