"""Describe a wrong call for the report."""

import shlex
from collections.abc import Iterator
from dataclasses import fields

from stridecheck.conformance.calls.judging.evidence import Evidence
from stridecheck.conformance.calls.writeup.layout_words import in_torch, in_words
from stridecheck.conformance.calls.writeup.mends import likely_mend
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.writeup.faults import fault_of_call
from stridecheck.reports import record
from stridecheck.reports.wording import clip
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.choice import TORCH, target_in
from stridecheck.strategies.calls.stored import CallCase
from stridecheck.strategies.calls.trial import INCOMING, SAVED, Trial

_SUBJECTS = {
    "result": "{}",
    "write": "{} after the call",
    "gradient": "the gradient of {}",
    "outside": "the memory around {}",
    "fake": "the fake's {}",
}


def write_up_call(
    home: str, finding: Finding, script: str = "", expression: str = ""
) -> record.Finding:
    """`home` is where the call comes from. `expression` is the call as Python, if that is known."""
    trial, divergence = finding.program, finding.divergence
    evidence, case = divergence.evidence or Evidence(), CallCase(home, trial, finding.ran_before)
    target = target_in(home)
    source = [TORCH, "--target", target] if target and target != "eager" else [home]
    expected, actual = (clip(text or "no error", 1000) for text in divergence[2:4])
    when = "" if divergence.aspect == "probe" else _circumstances(trial)
    return record.Finding(
        **{field.name: getattr(finding, field.name) for field in fields(record.Grouped)},
        program=case.to_json(),
        source="".join(f"{line}\n" for line in _source(trial, divergence, evidence, expression)),
        fault=fault_of_call(divergence) + when,
        script=script,
        steps=len(trial.layouts),
        subject=subject_of(trial, divergence),
        expected=expected,
        actual=actual,
        expected_tensors=tuple(_pictured(trial, evidence, laid_out=False)),
        actual_tensors=tuple(_pictured(trial, evidence, laid_out=True)),
        oracle="invariant" if divergence.aspect == "probe" else "twin",
        repeats_after=finding.repeats_after,
        extent=evidence.extent,
        mend="" if target else likely_mend(trial, divergence),
        replay=shlex.join(["stridecheck", "check", *source, "--only", case.to_text()]),
    )


def subject_of(trial: Trial, divergence: Divergence) -> str:
    if divergence.aspect == "probe":
        return divergence.names[0]
    what = _SUBJECTS.get(divergence.aspect, "{}").format(*divergence.names or ["outcome"])
    return what + _circumstances(trial)


def _circumstances(trial: Trial) -> str:
    when = " and ".join(f"{name} is {in_words(laid)}" for name, laid in trial.layouts)
    return f", when {when}" if when else ", on packed tensors"


def _source(
    trial: Trial, divergence: Divergence, evidence: Evidence, expression: str
) -> Iterator[str]:
    if divergence.aspect == "probe":
        yield expression
        return
    if trial.distinct:
        yield "# The example's values hide this, so distinct ones were used."
    for name, laid in trial.layouts:
        shape, strides, offset = laid.layout
        yield f"# shape {shape}, strides {strides}" + f", offset {offset}" * bool(offset)
        yield f"{name} = {in_torch(name, laid)}"
    names = [name for name, _ in trial.layouts]
    arguments = [name for name in names if not name.startswith((INCOMING, f"{SAVED}["))]
    yield "result = " + (expression or f"{trial.op}({', '.join([*arguments, '...'])})")
    results = evidence.differentiable or ("result",)
    if divergence.aspect == "gradient" or arguments != names:
        yield f"torch.autograd.backward([{', '.join(results)}], {INCOMING})"


def _pictured(trial: Trial, evidence: Evidence, laid_out: bool) -> Iterator[record.TensorState]:
    """The tensors to blame, and any whose surroundings were written to."""
    layouts = dict(trial.layouts)
    for number, name in enumerate({**layouts, **evidence.memory}):
        laid = layouts.get(name) or Arrangement(evidence.tensors[name][0])
        if not laid_out and name not in evidence.memory:
            laid = Arrangement(laid.shape)
        shape, strides, offset = laid.layout
        dtype = evidence.tensors[name][1].removeprefix("torch.") if evidence.tensors else None
        values, memory = (
            sides[name][laid_out] if name in sides else None
            for sides in (evidence.values, evidence.memory)
        )
        yield record.TensorState(name, shape, dtype, strides, offset, number, values, memory)
