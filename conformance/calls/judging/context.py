"""Add to a divergence all that its write-up and its script will need."""

from stridecheck.conformance.calls.devices import LOST
from stridecheck.conformance.calls.judging.describing import PICTURED, texts
from stridecheck.conformance.calls.judging.diagnosis import diagnosis
from stridecheck.conformance.calls.judging.evidence import Evidence
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.outcome import Outcome, Place
from stridecheck.conformance.calls.state.state import RANDOM
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.tensors import is_label
from stridecheck.strategies.calls.trial import REFERENCE, Trial


def with_context(twins: Twins, trial: Trial, actual: Outcome, found: Divergence) -> Divergence:
    expected = twins.expectation(trial)
    twin, values = expected.outcome, {}
    pictured = [name for name, _ in trial.layouts] + [*actual.trampled]
    is_usable = LOST.isdisjoint(twins.call.devices)
    for name in pictured if is_usable else ():
        sides = [o.parts.get(Place("write", name), twin.inputs[name]) for o in (twin, actual)]
        if twins.is_scratch(name) or sides[0].shape != twin.inputs[name].shape:
            sides = [twin.inputs[name]] * 2
        if sides[0].numel() <= PICTURED and sides[0].shape == sides[1].shape:
            values[name] = texts(sides[0]), texts(sides[1])
    evidence: Evidence = found.evidence or Evidence()
    is_second = any(place.aspect == "second" for place in twin.parts)
    asks = twins.reference and (trial.layouts or trial.config) and not trial.asks
    evidence = evidence._replace(
        differentiable=tuple(twin.differentiable) or (None if trial.asks == REFERENCE else ()),
        path=(twin.stored | actual.stored).get("".join(found.names)),
        changes=twins.changes,
        held=tuple(name for name, _ in trial.layouts if name in twins.call.held),
        is_second=is_second and bool(actual.error or evidence.stray),
        starts_packed=twins.starts_packed,
        needs_steadying=actual.watch.drew or bool(expected.unsteady or expected.unwritten),
        has_labels=any(map(is_label, expected.dtypes)),
        is_random=RANDOM in twins.moved,
        moves_state=bool(twins.moved - {RANDOM}),
        values=values,
        tensors={name: (tuple(x.shape), str(x.dtype)) for name, x in twin.inputs.items()},
        stray=evidence.stray or next((stray for stray in actual.strays if stray.kernel), None),
        configs=tuple(actual.launches.chosen.values()),
        agrees=not twins.against_reference[0] if asks else None,
        diagnosis=diagnosis(twins, trial, actual, found) if is_usable else None,
    )
    return found._replace(evidence=evidence)
