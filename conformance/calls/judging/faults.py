"""What is wrong with one run of a call, whatever its twin gives."""

from collections.abc import Iterator

from stridecheck.conformance.calls.judging.describing import strayed, trampled, unwritten
from stridecheck.conformance.calls.judging.refusals import is_deliberate
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.outcome import Outcome
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.privacy import hide
from stridecheck.strategies.calls.trial import Trial

IN_EVERY_LAYOUT = ("fake", "unwritten", "version")  # so only the packed trial shows them


def overruns_in(outcome: Outcome) -> Iterator[Divergence]:
    """The interpreter's come first, as they have a file and a line."""
    yield from (strayed(stray) for stray in outcome.strays if stray.kernel)
    yield from (trampled(name, *memory) for name, memory in outcome.trampled.items())
    yield from map(strayed, outcome.strays)


def faults_in(twins: Twins, trial: Trial, actual: Outcome) -> Iterator[Divergence]:
    call, expected = twins.call, twins.expectation(trial)
    if not trial.layouts or not expected.outcome.strays:
        yield from overruns_in(actual)
    twin = expected.outcome.watch
    for op, (kind, truth, claim) in actual.watch.misfakes.items():
        is_own = not trial.layouts or op not in twin.misfakes
        error = actual.watch.fake_errors.get(op)
        if is_own and not (error and (op in twin.fake_errors or is_deliberate(error))):
            yield Divergence(kind, "fake", truth or None, hide(claim), (op,))
    if trial.layouts:
        return
    for place, elements in expected.unwritten.items():
        # A workspace may be returned untouched, and a cache may be allocated ahead of its use.
        is_named = is_among(place.name, call.scratch)
        excuses = {
            "result": is_named or place in expected.untouched,
            "write": place in twins.spare or place.name in actual.stored,
        }
        if not excuses.get(place.aspect):
            yield unwritten(place, actual.parts[place], elements)
    for name in sorted(actual.unversioned) if actual.differentiable else ():
        # A module may clip its own parameters through `.data`.
        is_input = name in call.tensors and not (name in call.held and call.is_parameter(name))
        if is_input and call.tensors[name].requires_grad and not is_among(name, call.scratch):
            yield Divergence(
                "value",
                "version",
                "left alone, or a new version",
                "overwritten, with the same version",
                (name,),
            )
