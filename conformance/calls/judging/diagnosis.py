"""Learn why a layout goes wrong, by experiment. What no run shows is left unsaid."""

from contextlib import suppress
from typing import Any

from torch import Tensor

from stridecheck.conformance.calls.judging.differences import Differences
from stridecheck.conformance.calls.judging.evidence import Diagnosis
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.outcome import Outcome, Place
from stridecheck.conformance.calls.running.placing import lazy_bit
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.tensors import same
from stridecheck.reference_impl.layout.core import contiguous_strides
from stridecheck.reports.gaps import NotChecked
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import SAVED, Trial


def diagnosis(twins: Twins, trial: Trial, actual: Outcome, found: Divergence) -> Diagnosis | None:
    """A call ignores some strides if, on the same memory, it goes just as wrong with others."""
    if len(trial.blamed) != 1 or found.aspect == "fake":
        return None
    (name, laid), twin = trial.blamed[0], twins.expectation(trial).outcome
    with suppress(NotChecked):
        if "far" in laid:
            near = trial.laid_out({name: laid.near()})
            differences, outcome = Differences(twins, near, False), twins.outcome(near)
            if found_near := differences.first(twin, outcome, noise=True):
                return diagnosis(twins, near, outcome, found_near)
            is_watched = actual.launches.accesses and twins.call.options.bounds  # for a wrap
            return None if is_watched else Diagnosis.DISTANCE
        # With a lazy bit, or shared memory, any strides would go just as wrong.
        if actual.error or name.startswith(SAVED) or "shared" in laid or lazy_bit(laid):
            return None
        shape, strides, _ = laid.layout
        place, write = Place(found.aspect, "".join(found.names)), Place("write", name)
        # A result that is the tensor itself would be read with the other strides too.
        if name in actual.written and _is_alike(actual.parts.get(place), actual.parts[write], laid):
            place = write
        places = [place] if place in actual.parts else [*actual.parts]
        beliefs = {contiguous_strides(shape): Diagnosis.STRIDES}
        beliefs.setdefault((*strides[:-1], 1)[: len(shape)], Diagnosis.LAST_STRIDE)
        for believed in (believed for believed in beliefs if believed != strides):
            parts = twins.outcome(trial, restrided=(name, believed)).parts
            if all(_is_alike(actual.parts[at], parts.get(at), laid) for at in places):
                return beliefs[believed]
    return None


def _is_alike(ours: Any, theirs: Any, laid: Arrangement) -> bool:
    """A result from `empty_like` has its input's order of dimensions."""
    if not isinstance(ours, Tensor) or not isinstance(theirs, Tensor):
        return repr(ours) == repr(theirs)
    in_memory = ours.permute(laid.order).reshape(laid.shape) if ours.shape == laid.shape else ours
    return ours.shape == theirs.shape and (same(ours, theirs) or same(in_memory, theirs))
