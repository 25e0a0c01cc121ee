"""Compare one trial of a call with its packed twin."""

from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from stridecheck.conformance.calls.judging.culprits import CrossCheck, is_pytorchs
from stridecheck.conformance.calls.judging.describing import PICTURED, texts, trampled, wrong_values
from stridecheck.conformance.calls.judging.evidence import Evidence
from stridecheck.conformance.calls.judging.expectation import Expectation, form
from stridecheck.conformance.calls.judging.fakes import fake_results, is_custom_op, misdescribed
from stridecheck.conformance.calls.judging.refusals import (
    described,
    gist,
    is_from_a_lazy_bits_fallback,
    is_refusal,
    writes_to_overlap,
)
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.runs import Outcome, Place
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.calls.state.state import RANDOM
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.privacy import hide
from stridecheck.conformance.rounding.tensors import beyond, coarsest
from stridecheck.conformance.tensors import same
from stridecheck.reference_impl.layout.classes import classify
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.strategies.calls.trial import INCOMING, Trial

_ORDER = ("result", "write", "gradient")


def check_trial(twins: Twins, trial: Trial, tally: Tally) -> Divergence | None:
    """Far strides are tried only if near ones pass: a kernel that is wrong on both may crash."""
    near = trial.laid_out({name: laid.near() for name, laid in trial.layouts})
    skips_gaps = {"gapped", "padded", "permuted"} & {*twins.call.options.skip_layouts}
    first = Tally()
    if near != trial and not skips_gaps and (found := check_trial(twins, near, first)):
        tally.add(first)
        return found
    try:
        return _Comparison(twins, trial, tally).divergence()
    except NotChecked as why:
        tally.count("not_checked", [trial])
        tally.gaps.add(why.gap.of(trial.op))
        return None


class _Comparison:
    def __init__(self, twins: Twins, trial: Trial, tally: Tally) -> None:
        self._twins, self._trial, self._tally = twins, trial, tally
        self._expected: Expectation = twins.expectation(trial)
        self._require_a_twin()
        self._actual: Outcome = twins.outcome(trial)

    def divergence(self) -> Divergence | None:
        if error := self._actual.error:
            found = self._raised(error) or next(self._differences_so_far(), None)
        else:
            found = next(self._differences(), None)
        if found and found.kind == "value":
            found = self._after_cross_check(found)
        layouts = [laid.layout for _, laid in self._trial.layouts]
        classes = {name for layout in layouts for name in classify(layout)} or {"contiguous"}
        self._tally.compared([(self._trial.op, bool(error and not found), tuple(sorted(classes)))])
        return found and found._replace(evidence=self._with_context(found.evidence or Evidence()))

    def _note(self, gap: Gap) -> None:
        self._tally.gaps.add(gap.of(self._trial.op))

    @property
    def _own_op(self) -> str:
        return self._twins.call.name if is_pytorchs(self._twins.call.fn) else ""

    def _is_refusal(self, error: BaseException) -> bool:
        """Only a dispatch mode can tell which op raised."""
        refused = is_refusal(error, self._own_op)
        if refused and self._twins.call.prefers_no_mode:
            watched = self._twins.outcome(self._trial, Watch).error
            return watched is not None and is_refusal(watched, self._own_op)
        return refused

    def _after_cross_check(self, found: Divergence) -> Divergence | None:
        """PyTorch's own ops explain it, if the call is right once they give packed results."""
        checked = self._twins.outcome(self._trial, CrossCheck)
        if checked.error or not (checked.culprits or checked.drifters) or self._differs(checked):
            return found
        if not checked.culprits:
            self._note(Reason.LONG_SUM(checked.drifters[0]))
            return None
        if self._own_op:
            return found
        culprit = checked.culprits[0]
        if self._trial.is_far:
            raise NotChecked(Reason.FAR_PYTORCHS(culprit))
        return found._replace(evidence=(found.evidence or Evidence())._replace(culprit=culprit))

    def _differs(self, outcome: Outcome) -> bool:
        actual, self._actual = self._actual, outcome
        try:
            return any(self._differences())
        finally:
            self._actual = actual

    def _require_a_twin(self) -> None:
        outcome, layouts = self._expected.outcome, self._trial.layouts
        expanded = [name for name, laid in layouts if "expanded" in laid]
        if outcome.error and expanded:
            raise NotChecked(Reason.FAILS_IF_EXPANDED())
        if outcome.error:
            raise NotChecked(Reason.NEEDS_ITS_VALUES())
        if any(name in outcome.written and not self._twins.is_scratch(name) for name in expanded):
            raise NotChecked(Reason.WRITES_TO_EXPANDED())
        if any(name not in outcome.inputs for name, _ in layouts):
            raise NotChecked(Reason.NO_SUCH_TENSOR())

    def _raised(self, error: BaseException) -> Divergence | None:
        trial = self._trial
        # A caller chooses what an argument looks like, but autograd expands gradients by itself.
        written = {n for n in self._expected.outcome.written if not is_among(n, [INCOMING])}
        own_doing = any("expanded" in laid and name in written for name, laid in trial.layouts)
        lazy = any("negative" in laid or "conjugate" in laid for _, laid in trial.layouts)
        if lazy and not self._own_op and is_from_a_lazy_bits_fallback(error):
            raise NotChecked(Reason.LAZY_BITS())
        if self._is_refusal(error) or (own_doing and writes_to_overlap(error)):
            self._tally.declined(error, trial.op)
            return None
        if self._twins.call.is_unsupported(error):
            raise NotChecked(Reason.UNSUPPORTED(gist(error)))
        if self._expected.may_raise(error):
            raise NotChecked(Reason.ROUNDING_RAISES())
        return Divergence("raises", "error", None, described(error))

    def _differences(self) -> Iterator[Divergence]:
        places = {**self._expected.outcome.parts, **self._actual.parts}
        for place in sorted(places, key=lambda place: _ORDER.index(place.aspect)):
            scratch = place.aspect == "write" and self._twins.is_scratch(place.name)
            if not scratch and place not in self._expected.formless:
                yield from self._difference_at(place)
        for name, (before, after) in self._actual.trampled.items():
            yield trampled(name, before, after)
        if is_custom_op(self._twins.call.fn):
            yield from self._fake()

    def _differences_so_far(self) -> Iterator[Divergence]:
        """A backward pass that refuses a layout does not excuse a wrong forward one."""
        for place in self._actual.parts:
            if place.aspect == "result" and place not in self._expected.formless:
                yield from self._difference_at(place)

    def _difference_at(self, place: Place) -> Iterator[Divergence]:
        for found in self._unlike_at(place):
            if self._describes_layout(place):
                self._note(Reason.ABOUT_LAYOUT(place))
            else:
                yield found

    def _describes_layout(self, place: Place) -> bool:
        """Whether it is no tensor, and neither layout's answer changes with the elements."""
        twins, twin = self._twins, self._expected.outcome
        if not twins.call.may_describe_layout or place.aspect != "result":
            return False
        return place.name not in twin.strides | self._actual.strides and all(
            not other.error and repr(other.parts.get(place)) == repr(outcome.parts.get(place))
            for outcome, layouts in ((twin, {}), (self._actual, dict(self._trial.layouts)))
            for other in twins.on_constants(layouts)
        )

    def _unlike_at(self, place: Place) -> Iterator[Divergence]:
        wanted, got = self._expected.outcome.parts.get(place), self._actual.parts.get(place)
        if form(wanted) != form(got):
            kind = "value" if isinstance(wanted, str) and isinstance(got, str) else "shape"
            expected, actual = (hide(str(form(part))) for part in (wanted, got))
            evidence = Evidence(tolerance=self._expected.tolerance(place))
            yield Divergence(kind, place.aspect, expected, actual, (place.name,), evidence=evidence)
        elif isinstance(wanted, Tensor) and isinstance(got, Tensor) and not same(wanted, got):
            wrong, jumped = self._expected.mismatch(place, got)
            if wrong.size and self._is_shared_out(place, wanted, got):
                self._note(Reason.SHARED_GRADIENT(place.name))
            elif wrong.size:
                yield wrong_values(place, wanted, got, wrong, self._expected.tolerance(place))
            elif jumped:
                self._note(Reason.TIES(place))

    def _is_shared_out(self, place: Place, wanted: Tensor, got: Tensor) -> bool:
        """Autograd may share a gradient equally among elements that are one cell of memory."""
        laid = dict(self._trial.layouts).get(place.name)
        if place.aspect != "gradient" or not laid or not (dims := laid["expanded"]):
            return False
        shares = wanted.mean(dims, keepdim=True).expand(wanted.shape)
        rounding = coarsest([wanted.dtype]).rounding
        return not beyond(shares, got, rounding, rounding * float(wanted.abs().max())).size

    def _fake(self) -> Iterator[Divergence]:
        twins, trial = self._twins, self._trial
        try:
            fakes = fake_results(twins.call, twins.arguments(trial))
        except Exception as error:
            if self._fake_fails_on_the_twin():
                self._note(Reason.NO_FAKE(gist(error)))
            elif not is_refusal(error, self._own_op):
                yield Divergence("raises", "fake", None, described(error))
            return
        if fault := misdescribed(fakes, self._actual):
            name, kind, truth, claim = fault
            yield Divergence(kind, "fake", truth, claim, (name,))

    def _fake_fails_on_the_twin(self) -> bool:
        try:
            fake_results(self._twins.call, self._twins.arguments(replace(self._trial, layouts=())))
        except Exception:
            return True
        return False

    def _with_context(self, evidence: Evidence) -> Evidence:
        twin, actual, values = self._expected.outcome, self._actual, {}
        for name in [name for name, _ in self._trial.layouts] + [*actual.trampled]:
            sides = [o.parts.get(Place("write", name), twin.inputs[name]) for o in (twin, actual)]
            if self._twins.is_scratch(name) or sides[0].shape != twin.inputs[name].shape:
                sides = [twin.inputs[name]] * 2
            if sides[0].numel() <= PICTURED and sides[0].shape == sides[1].shape:
                values[name] = texts(sides[0]), texts(sides[1])
        return evidence._replace(
            differentiable=tuple(twin.differentiable),
            starts_packed=self._twins.starts_packed,
            needs_steadying=actual.drew or bool(self._expected.unsteady),
            is_random=RANDOM in self._twins.moved,
            moves_state=bool(self._twins.moved - {RANDOM}),
            values=values,
            tensors={name: (tuple(x.shape), str(x.dtype)) for name, x in twin.inputs.items()},
        )
