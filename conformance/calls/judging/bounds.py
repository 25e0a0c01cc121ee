"""Whether a packed call stays within its tensors, where nothing watches each access."""

from functools import partial

from stridecheck.conformance.calls.devices import DeviceLost
from stridecheck.conformance.calls.judging.describing import strayed
from stridecheck.conformance.calls.judging.differences import Differences
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.cuda_memory import can_reserve
from stridecheck.conformance.calls.running.fences import Fences
from stridecheck.conformance.calls.running.outcome import Outcome
from stridecheck.conformance.calls.running.placing import fences_for
from stridecheck.conformance.calls.running.strays import Probe, Stray
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.trial import Trial

_POISONS = (1, 2)
_MOST_TURNS = 12


def overrun(twins: Twins, trial: Trial) -> Divergence | None:
    """One that is laid out is unaligned anyway, so its last element can adjoin a guard page. The
    others end a little short of it, and poison shows a read in between."""
    on_cuda = twins.has_guard_pages and fences_for(twins.call.devices) is not Fences
    sides = ("after", "before") if twins.has_guard_pages else ("", "")
    probes = [Probe(poison, guard=side) for poison, side in zip(_POISONS, sides)]
    if flush := tuple(name for name, _ in trial.layouts):
        probes = [Probe(guard="after", flush=flush)] * twins.has_guard_pages
    for probe in probes:
        outcome = twins.outcome(trial, probe=probe._replace(guard="") if on_cuda else probe)
        if outcome.strays:
            return strayed(outcome.strays[0], probe)
        if (poison := probe.poison) and (change := _change(twins, trial, outcome)):
            names = _fenced(outcome)
            runs = (twins.outcome(trial, probe=Probe(poison, at)) for at in range(len(names)))
            name = next(
                (n for n, run in zip(names, runs) if _change(twins, trial, run)), "its tensors"
            )
            place = f"beyond {name}: its outcome changes with what is there"
            found = strayed(Stray("reads", name, place), Probe(poison))
            return found._replace(evidence=found.evidence._replace(shown_by=change))
        if on_cuda and can_reserve() and (fault := _fault(twins, trial, probe._replace(poison=0))):
            return fault
    return None


def _fault(twins: Twins, trial: Trial, probe: Probe) -> Divergence | None:
    """A GPU tells no address, and cannot go on. So the tensors adjoin a guard page in turn."""
    names = _fenced(twins.outcome(trial, probe=probe._replace(only=-1)))
    turns = [(at, name) for at, name in enumerate(names) if name in probe.flush or not probe.flush]
    for at, name in turns[:_MOST_TURNS] + [(None, "its tensors")] * (len(turns) > _MOST_TURNS):
        try:
            outcome = twins.outcome(trial, probe=probe._replace(only=at))
            if isinstance(outcome.error, OSError):
                raise outcome.error
        except OSError as error:
            raise NotChecked(Reason.NO_GUARD_PAGES(error)) from None
        except DeviceLost:
            side = "past the end" if probe.guard == "after" else "before the start"
            return strayed(Stray("reads", name, f"{side} of {name}"), probe)
        if outcome.strays:
            return strayed(outcome.strays[0], probe)
    return None


def _fenced(outcome: Outcome) -> list[str]:
    return outcome.watch.fences.names if outcome.watch.fences else []


def require_steady_margins(twins: Twins, trial: Trial) -> None:
    """If even the packed result depends on what lies beyond a tensor, no difference says more."""
    if twins.reads_margins is None:
        packed, is_asked = Trial(trial.call), twins.call.has_margins and twins.call.options.bounds
        runs = (twins.outcome(packed, probe=Probe(poison)) for poison in _POISONS)
        twins.reads_margins = is_asked and any(_change(twins, packed, run) for run in runs)
    if twins.reads_margins:
        raise NotChecked(Reason.READS_MARGINS())


def _change(twins: Twins, trial: Trial, outcome: Outcome) -> Divergence | None:
    """One that a plain run does not show."""
    first = partial(Differences(twins, trial, False).first, twins.given.outcome, noise=True)
    change = first(outcome)
    return change if change and not first(twins.outcome(trial)) else None
