"""Describe a wrong call for the report."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from stridecheck.conformance.calls.judging.evidence import Diagnosis, Evidence
from stridecheck.conformance.calls.writeup.mends import mend_for
from stridecheck.conformance.harness.findings import Divergence, Finding
from stridecheck.conformance.harness.symptoms import outcome_of
from stridecheck.reports import record
from stridecheck.reports.wording import clip
from stridecheck.strategies.calls import sizes
from stridecheck.strategies.calls.arrangement import RAREST, Arrangement
from stridecheck.strategies.calls.stored import CallCase
from stridecheck.strategies.calls.trial import HUGE, INCOMING, REFERENCE, SAVED, Trial
from stridecheck.strategies.calls.words import in_torch, in_words

_FAULTS = {
    "result": "wrong {}",
    "write": "wrong values left in {}",
    "gradient": "wrong gradient of {}",
    "second": "wrong second-order gradient of {}",
    "outside": "writes outside {}",
    "reads": "reads outside {}",
    "fake": "the fake of {} is wrong",
    "unwritten": "{} is only partly written",
    "version": "overwrites {} unknown to autograd",
    "probe": "{}",
}
_SUBJECTS = {
    "result": "{}",
    "write": "{} after the call",
    "gradient": "the gradient of {}",
    "outside": "the memory around {}",
    "reads": "the memory around {}",
    "second": "the second-order gradient of {}",
    "fake": "the fake of {}",
    "version": "the version counter of {}",
}


class Origin(NamedTuple):
    """Where calls come from."""

    name: str
    words: tuple[str, ...] = ()  # that name it to `stridecheck check`, if not that
    is_theirs: bool = True  # so they can mend it


def write_up_call(
    origin: Origin, finding: Finding[Trial], script: str = "", expression: str = ""
) -> record.Finding:
    """`expression` is the call as Python, if that is known."""
    trial, divergence = finding.example, finding.divergence
    evidence = divergence.evidence or Evidence()
    case = CallCase(origin.name, trial, finding.ran_before)
    source = origin.words or [origin.name]
    expected, actual = (clip(text or "no error", 1000) for text in divergence[2:4])
    when = "" if divergence.aspect == "probe" else _circumstances(trial)
    stray = None if str(evidence.stray) == divergence.actual else evidence.stray
    shared = finding.shared_fields()
    if divergence.aspect == "probe":
        shared["oracle"] = "invariant"
    fault, names = _fault(divergence) + when, tuple(name for name, _ in trial.blamed)
    rarity = sum(laid.rarity for _, laid in trial.blamed) + RAREST * (trial.asks == HUGE)
    rarity += _blames_autograds_own(trial)  # forward first
    return record.Finding(
        **shared,
        program=case.to_json(),
        source="".join(f"{line}\n" for line in _source(trial, divergence, evidence, expression)),
        fault=fault,
        bug=_bug(finding, evidence) * bool(names),
        sightings=(record.Sighting(rarity, names, fault),),
        script=script,
        steps=len(trial.blamed),
        subject=subject_of(trial, divergence),
        expected=expected,
        actual=actual,
        expected_tensors=tuple(_pictured(trial, evidence, laid_out=False)),
        actual_tensors=tuple(_pictured(trial, evidence, laid_out=True)),
        extent="; ".join(filter(None, [evidence.extent, str(stray or "")])),
        mend=mend_for(trial, divergence) if origin.is_theirs else "",
        replay=shlex.join(["stridecheck", "check", *source, "--only", case.to_text()]),
    )


def _bug(finding: Finding[Trial], evidence: Evidence) -> str:
    """Its cause without the arguments. Ignored strides are one bug, whatever they spoil."""
    cause, call = finding.cause, finding.example.call
    needs = set(cause.needs) - {f"at {call.op}", f"function {call.function}"}
    for name, _ in finding.example.blamed:
        needs = {need.removeprefix(f"{name} ") for need in needs}
    what = [cause.symptom, evidence.culprit, *sorted(needs)]
    if evidence.diagnosis in (Diagnosis.STRIDES, Diagnosis.LAST_STRIDE):
        what = ["ignores strides"]
    return f"{call.op}@{call.function}: {', '.join(filter(None, what))}" * bool(cause.needs)


def subject_of(trial: Trial, divergence: Divergence) -> str:
    if divergence.aspect == "probe":
        return divergence.names[0]
    what = _SUBJECTS.get(divergence.aspect, "{}").format(_what(divergence) or "outcome")
    return what + _circumstances(trial)


def _fault(divergence: Divergence) -> str:
    kind, aspect = divergence[:2]
    if aspect != "probe" and kind in ("crash", "hang", "raises"):
        return "its fake " * (aspect == "fake") + outcome_of(divergence)
    return _FAULTS[aspect].format(_what(divergence) or "result")


def _what(divergence: Divergence) -> str:
    aspect = divergence.evidence.aspect if divergence.evidence else ""
    return _SUBJECTS.get(aspect, "{}").format("".join(divergence.names[:1]))


def _circumstances(trial: Trial) -> str:
    when = " and ".join(f"{name} is {in_words(laid)}" for name, laid in trial.blamed)
    when = f", when {when}" if when else ", on packed tensors"
    when += " and against its reference" * (trial.asks == REFERENCE)
    when += f", in autotune configuration {trial.config + 1}" * bool(trial.config)
    when += f", at {sizes.in_words(trial.call.sizes)}" * bool(trial.call.sizes)
    return when + ", repeated to over 2^31 elements" * (trial.asks == HUGE)


def _source(
    trial: Trial, divergence: Divergence, evidence: Evidence, expression: str
) -> Iterator[str]:
    if divergence.aspect == "probe":
        yield expression
        return
    if trial.distinct:
        yield "# The example's values hide this, so distinct ones were used."
    if evidence.agrees is not None:
        verdict = "agrees with" if evidence.agrees else "is wrong already, going by"
        yield f"# The packed call {verdict} the reference."
    yield from (f"# {config}" for config in evidence.configs)
    for name, laid in trial.blamed:
        shape, strides, offset = laid.layout
        dtype = _dtype(evidence, name)
        more = f", offset {offset}" * bool(offset) + f", {dtype}" * (dtype not in (None, "float32"))
        yield f"# shape {shape}, strides {strides}{more}"
        made = f"{name}  # as you gave it" if "shared" in laid else in_torch(name, laid)
        yield f"{name}{'.data' * (name in evidence.held)} = {made}"
    yield "result = " + (expression or f"{trial.op}(...)")
    results = evidence.differentiable or ("result",)
    if {"gradient", "second"} & {divergence.aspect, evidence.aspect} or _blames_autograds_own(
        trial
    ):
        yield f"torch.autograd.backward([{', '.join(results)}], {INCOMING})"


def _blames_autograds_own(trial: Trial) -> bool:
    return any(name.startswith((INCOMING, f"{SAVED}[")) for name, _ in trial.blamed)


def _dtype(evidence: Evidence, name: str) -> str | None:
    return evidence.tensors[name][1].removeprefix("torch.") if evidence.tensors else None


def _pictured(trial: Trial, evidence: Evidence, laid_out: bool) -> Iterator[record.TensorState]:
    """The tensors to blame, and any whose surroundings were written to."""
    layouts = dict(trial.blamed)
    for number, name in enumerate({**layouts, **evidence.memory}):
        laid = layouts.get(name) or Arrangement(evidence.tensors[name][0])
        if not laid_out and name not in evidence.memory:
            laid = Arrangement(laid.shape)
        shape, strides, offset = laid.layout
        dtype = _dtype(evidence, name)
        values, memory = (
            sides[name][laid_out] if name in sides else None
            for sides in (evidence.values, evidence.memory)
        )
        yield record.TensorState(name, shape, dtype, strides, offset, number, values, memory)
