"""Where two outcomes of a call differ."""

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.describing import wrong_form, wrong_values
from stridecheck.conformance.calls.judging.expectation import form
from stridecheck.conformance.calls.judging.refusals import described
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.outcome import ASPECTS, Outcome, Place
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.rounding.tensors import beyond, coarsest, workable
from stridecheck.conformance.tensors import same
from stridecheck.reports.gaps import Gap, Reason
from stridecheck.strategies.calls.trial import Trial


class Differences:
    def __init__(self, twins: Twins, trial: Trial, refused: bool) -> None:
        """If a backward pass has `refused` the layout, the forward one is compared all the same."""
        self._twins, self._trial, self._refused = twins, trial, refused
        self._expected = twins.expectation(trial)
        self.gaps: set[Gap] = set()
        self.left_open: dict[Place, tuple[int, int]] = {}  # how many elements, of how many

    def first(self, twin: Outcome, actual: Outcome, noise: bool = False) -> Divergence | None:
        """Beyond plain rounding, and with `noise` beyond that too."""
        self.left_open = {}
        if actual.error and not self._refused:
            return Divergence("raises", "error", None, described(actual.error))
        places = {**({} if actual.error else twin.parts), **actual.parts}
        for place in sorted(places, key=lambda place: [*ASPECTS].index(place.aspect)):
            if self._is_compared(place, twin, actual) and (
                found := self._at(place, twin, actual, noise)
            ):
                if not self._describes_layout(place, twin, actual):
                    return found
                self.gaps.add(Reason.ABOUT_LAYOUT(place))
        return None

    def _is_compared(self, place: Place, twin: Outcome, actual: Outcome) -> bool:
        """A tensor that only one of them has stored may be a cache for that layout."""
        if place in self._twins.spare or place in self._expected.formless:
            return False
        if actual.error:
            return place.aspect == "result"
        is_stored = place.aspect == "write" and place.name in twin.stored | actual.stored
        return not is_stored or (place in twin.parts and place in actual.parts)

    def _at(self, place: Place, twin: Outcome, actual: Outcome, noise: bool) -> Divergence | None:
        wanted, got, expected = twin.parts.get(place), actual.parts.get(place), self._expected
        if form(wanted) != form(got):
            return wrong_form(place, wanted, got, expected.tolerance(place))
        if not isinstance(wanted, Tensor) or not isinstance(got, Tensor) or same(wanted, got):
            return None
        wrong = expected.mismatch(place, wanted, got)
        if wrong.size and self._is_shared_out(place, wanted, got):
            self.gaps.add(Reason.SHARED_GRADIENT(place.name))
            return None
        if wrong.size and noise:
            wrong, count = expected.beyond_noise(place, wrong, wanted)
            self.left_open |= {place: (count, wanted.numel())} if count else {}
        if not wrong.size:
            return None
        return wrong_values(place, wanted, got, wrong, expected.tolerance(place))

    def _describes_layout(self, place: Place, twin: Outcome, actual: Outcome) -> bool:
        """Whether it is no tensor, and neither layout's answer changes with the elements."""
        if not self._twins.call.may_describe_layout or place.aspect != "result":
            return False
        return place.name not in twin.tensors | actual.tensors and all(
            not other.error and repr(other.parts.get(place)) == repr(outcome.parts.get(place))
            for outcome, layouts in ((twin, {}), (actual, dict(self._trial.layouts)))
            for other in self._twins.on_constants(layouts)
        )

    def _is_shared_out(self, place: Place, wanted: Tensor, got: Tensor) -> bool:
        """Autograd may share a gradient equally among elements that are one cell of memory."""
        laid = dict(self._trial.layouts).get(place.name)
        if place.aspect not in ("gradient", "second") or not laid or not laid.overlaps:
            return False
        cells = (
            torch.arange(laid.layout.extent, device=wanted.device)
            .as_strided(*laid.layout)
            .flatten()
        )
        totals = (
            workable(wanted)
            .new_zeros(laid.layout.extent)
            .index_add_(0, cells, workable(wanted).flatten())
        )
        shares = (totals / cells.bincount().clamp(min=1))[cells].view(wanted.shape).to(wanted.dtype)
        rounding = coarsest([wanted.dtype]).rounding
        return not beyond(shares, got, rounding, rounding * float(wanted.abs().max())).size
