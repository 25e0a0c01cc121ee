"""The cause of a divergence that shows only at a function's boundary.

No step can be pointed at, so the first of `RULES` that fits says what the program needs.
docs/reports.md has the same table.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.symptoms import GIST_WORDS, symptom_of
from stridecheck.conformance.programs.causes.ranking import PLAINEST_WRITE, rank
from stridecheck.conformance.programs.causes.traits import role, roughly, tensor_traits
from stridecheck.conformance.programs.moments import moments_until
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.trace import Moment, Traced
from stridecheck.reference_impl.registry import BACKWARD, OPS, Family, family_of, reads_storage
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reports.record import Cause

ANOTHER_OP = "another op"
# When a write is made pure. Aliased inputs take a path of their own, whatever their layouts.
_EASILY_LOST = {
    "shared storage": "shared storage",
    "not contiguous": "an unusual layout",
    "offset": "an unusual layout",
}


class Evidence(NamedTuple):
    divergence: Divergence
    symptom: str
    op: str  # the most particular of the steps, which takes the blame
    steps: list[Step]
    writes: list[Step]
    traits: set[str]  # of the inputs

    def needing(self, needs: Iterable[str], op: str = "", any_symptom: bool = False) -> Cause:
        kind = self.divergence.kind
        return Cause(
            kind, op or self.op, kind if any_symptom else self.symptom, tuple(sorted(needs))
        )


def cause_of(case: Traced, divergence: Divergence, coarse: bool) -> Cause:
    moments = moments_until(divergence, case.trace)
    steps = [moment.step for moment in moments if moment.step]
    evidence = Evidence(
        divergence,
        symptom_of(divergence),
        max((step.op for step in steps), key=rank, default="program"),
        steps,
        [step for step in steps if step.mutates],
        _input_traits(case.program, moments),
    )
    cause = next(cause for rule in RULES.values() if (cause := rule(evidence)))
    return replace(cause, needs=()) if coarse else cause


def _no_steps(e: Evidence) -> Cause | None:
    return None if e.steps else e.needing([])


def _refusal(e: Evidence) -> Cause | None:
    if e.divergence.aspect != "error" or not e.divergence.expected:
        return None
    last = e.steps[-1]
    return e.needing(["a write" if last.mutates else last.op], last.op)


def _layout_change(e: Evidence) -> Cause | None:
    """Once a tracer has lost track of a layout, any later op can show it, in any way."""
    changes = [step for step in e.writes if family_of(step.op) is not Family.WRITE]
    if not changes:
        return None
    step = max(changes, key=lambda step: rank(step.op))
    change = "a resize" if reads_storage(step.op) else "a reordering"
    return e.needing([change if role(step) == step.op else role(step)], step.op, any_symptom=True)


def _unmodelled_op(e: Evidence) -> Cause | None:
    """Such an op is left after reduction only if a plain one would not do in its place."""
    if e.op in OPS or e.op in BACKWARD or e.divergence.aspect == "error":
        return None
    needs = {step.op for step in e.steps if step.op not in OPS}
    return e.needing(needs | ({"a write"} if e.writes else set()))


def _write_to_an_unusual_input(e: Evidence) -> Cause | None:
    lost = [what for trait, what in _EASILY_LOST.items() if trait in e.traits]
    if not (lost and 0 < len(e.writes) < len(e.steps)):
        return None
    raw = any(reads_storage(step.op) for step in e.steps)  # it sees what others cannot
    reader = "raw storage" if raw else "elements only"
    return e.needing(["a write", ANOTHER_OP, lost[0], reader], any_symptom=True)


def _upset_bit(e: Evidence) -> Cause | None:
    return e.needing(["a write"]) if e.divergence.aspect == "bits" and e.writes else None


def _merged_steps(e: Evidence) -> Cause | None:
    repeats = len({repr((step.op, step.args)) for step in e.steps}) < len(e.steps)
    return e.needing(["the same step twice"]) if e.symptom == "shares" and repeats else None


def _error(e: Evidence) -> Cause | None:
    telling = len(e.symptom.split()) > GIST_WORDS
    return e.needing([] if telling else [e.op]) if e.divergence.aspect == "error" else None


def _copied_view(e: Evidence) -> Cause | None:
    """A write cuts any view loose."""
    others = {family_of(step.op) for step in e.steps if not step.mutates}
    fits = e.symptom == "copies" and e.writes and others == {Family.VIEW}
    return e.needing({"a view", "a write", *e.traits}) if fits else None


def _anything_else(e: Evidence) -> Cause:
    needs = {step.op for step in e.steps}
    if e.writes:  # a write that reduced to the plainest is any write
        needs = needs - {PLAINEST_WRITE} | {"a write"}
    return e.needing(needs | e.traits)


RULES: dict[str, Callable[[Evidence], Cause | None]] = {
    "no steps": _no_steps,
    "a step that must be refused": _refusal,
    "an in-place layout change": _layout_change,
    "an op with no rule": _unmodelled_op,
    "a write and another op, on an unusual input": _write_to_an_unusual_input,
    "a write upsets the conjugate or negative bit": _upset_bit,
    "two equal steps give one storage": _merged_steps,
    "an error": _error,
    "a view of a written input comes back as a copy": _copied_view,
    "anything else": _anything_else,
}


def _input_traits(program: Program, moments: list[Moment]) -> set[str]:
    traits = set(("second call", "third call")[: len(program.calls) - 1])
    inputs: dict[str, Tensor] = {}
    for moment in moments:
        for name, x in zip(moment.step.operands if moment.step else (), moment.operands):
            if name in program.params:
                inputs.setdefault(name, x)
    return traits | roughly(tensor_traits(list(inputs.values())))
