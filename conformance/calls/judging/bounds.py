"""Whether a packed call stays within its tensors, where nothing watches each access."""

from stridecheck.conformance.calls.judging.describing import strayed
from stridecheck.conformance.calls.judging.differences import Differences
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.fences import Probe, Stray
from stridecheck.conformance.calls.running.outcome import Outcome
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.strategies.calls.trial import Trial


def overrun(twins: Twins, trial: Trial) -> Divergence | None:
    """One that is laid out is unaligned anyway, so its last element can adjoin a guard page."""
    flush = tuple(name for name, _ in trial.layouts)
    for side in ("after", "before")[: 2 - bool(flush)] if twins.has_guard_pages else ():
        probe = Probe(guard=side, flush=flush)
        if strays := twins.outcome(trial, probe=probe).strays:
            return strayed(strays[0], probe)
    return None if flush else _poisoned(twins, trial, 1) or _poisoned(twins, trial, 2)


def _poisoned(twins: Twins, trial: Trial, poison: int) -> Divergence | None:
    """A result that changes with what is in a margin has read it."""

    def differs(outcome: Outcome) -> Divergence | None:
        return Differences(twins, trial, False).first(twins.given.outcome, outcome, noise=True)

    outcome = twins.outcome(trial, probe=(probe := Probe(poison)))
    if outcome.strays:
        return strayed(outcome.strays[0], probe)
    if not (change := differs(outcome)) or differs(twins.outcome(trial)):
        return None
    names = outcome.watch.fences.names if outcome.watch.fences else []
    alone = (
        n for at, n in enumerate(names) if differs(twins.outcome(trial, probe=Probe(poison, at)))
    )
    name = next(alone, "its tensors")
    found = strayed(
        Stray("reads", name, f"beyond {name}: its outcome changes with what is there"), probe
    )
    return found._replace(evidence=found.evidence._replace(shown_by=change))
