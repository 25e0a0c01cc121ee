"""Compare one trial of a call with its packed twin, and find out whose a difference is."""

from dataclasses import replace
from typing import cast

from torch import Tensor

from stridecheck.conformance.calls.devices import minding
from stridecheck.conformance.calls.judging.bounds import overrun, require_steady_margins
from stridecheck.conformance.calls.judging.context import with_context
from stridecheck.conformance.calls.judging.differences import Differences
from stridecheck.conformance.calls.judging.errors import is_refusal
from stridecheck.conformance.calls.judging.evidence import Evidence
from stridecheck.conformance.calls.judging.faults import faults_in, overruns_in
from stridecheck.conformance.calls.judging.huge import past_32_bits
from stridecheck.conformance.calls.judging.packed_values import Mending, PackedSums, PackedValues
from stridecheck.conformance.calls.judging.summary import LeftOpen, tried
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.outcome import Outcome, Place
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.rounding.tensors import is_inexact
from stridecheck.reference_impl.layout.classes import classify
from stridecheck.reports.gaps import BAR_A_PASS, NotChecked, Reason
from stridecheck.strategies.calls.plan import LARGE
from stridecheck.strategies.calls.trial import BOUNDS, HUGE, Trial


def check_trial(twins: Twins, trial: Trial, tally: Tally) -> Divergence | None:
    """Far strides are tried only if near ones pass: a kernel that is wrong on both may crash. A
    trial that is refused, or shows nothing, gives way to its parts, or to the example's values."""
    if trial.asks:
        return _answer(twins, trial, tally)
    near = trial.laid_out({name: laid.near() for name, laid in trial.layouts})
    skips_gaps = {"gapped", "padded", "permuted"} & {*twins.call.options.skip_layouts}
    is_due, first = near != trial and not skips_gaps and near not in twins.settled, Tally()
    if is_due and (found := check_trial(twins, near, first)):
        tally.add(first)
        return found
    instead = [replace(trial, distinct=False)] if trial.distinct else trial.parts()
    try:
        with minding(twins.call.devices):
            comparison = _Comparison(twins, trial, tally)
            if found := comparison.divergence():
                return found
        instead = trial.parts() if comparison.refused else instead * comparison.is_blurred
    except NotChecked as why:
        tally.count("not_checked", [trial])
        bars = twins.call.is_chosen and why.gap.reason in BAR_A_PASS
        tally.gaps.add(why.gap.of(trial.op, "required" if bars else "part", str(trial.call) * bars))
    for each in instead:
        if each not in twins.settled and (found := check_trial(twins, each, tally)):
            return found
    twins.settled.add(trial)
    return None


def _answer(twins: Twins, trial: Trial, tally: Tally) -> Divergence | None:
    """To another question than whether a layout matters. Raises NotChecked."""
    twin, found = twins.given.outcome, None
    if trial.asks == BOUNDS:
        found = next(overruns_in(twin), None) or overrun(twins, trial)
    elif trial.asks == HUGE:
        found = past_32_bits(twins, trial)
    elif not twins.reference:
        raise NotChecked(Reason.GONE())
    else:
        found, against = twins.against_reference
        if found:
            require_steady_margins(twins, trial)
        tally.gaps |= {gap.of(trial.op) for gap in against.gaps}
        for place, (count, total) in against.left_open.items():
            bars = 2 * count > total and twins.call.is_chosen and not found
            tally.facts.add(LeftOpen(trial.call, str(place), bars, count, total))
    tally.examples += 1  # though no layout is counted
    return found and with_context(twins, trial, twin, found)


class _Comparison:
    def __init__(self, twins: Twins, trial: Trial, tally: Tally) -> None:
        self._twins, self._trial, self._tally = twins, trial, tally
        self._expected = twins.expectation(trial)
        self._require_a_twin()
        is_its_twin = trial == Trial(trial.call, distinct=True)  # which has only faults to show
        self._actual = actual = self._expected.outcome if is_its_twin else twins.outcome(trial)
        self.refused = actual.error is not None and is_refusal(twins, trial, actual.error)
        self._differences = Differences(twins, trial, self.refused)

    @property
    def is_blurred(self) -> bool:
        """Values of our making may give NaN whatever is read."""
        expected, given = self._expected, self._twins.given
        return expected is not given and expected.not_finite > given.not_finite

    def divergence(self) -> Divergence | None:
        trial, tally, twin, actual = self._trial, self._tally, self._expected.outcome, self._actual
        # In another layout, a wrong value says more than the access that led to it.
        strays_when_packed = actual.strays and not trial.layouts
        found = None if strays_when_packed else self._differences.first(twin, actual)
        if found and self._expected.repeat():
            found = self._differences.first(twin, actual)
        if found := found and self._beyond_rounding(found):
            require_steady_margins(self._twins, trial)
        found = found or next(faults_in(self._twins, trial, actual), None)
        if actual.error and self.refused:
            tally.declined(actual.error, trial.op)
        tally.gaps |= {gap.of(trial.op) for gap in self._differences.gaps}
        tally.gaps |= (
            {Reason.NEAR_FOR_PYTORCH().of(trial.op)} if actual.watch.has_shielded else set()
        )
        itemsizes = {name: twin.inputs[name].element_size() for name, _ in trial.layouts}
        tally.facts.update(tried(trial, self.refused, self._twins.start, itemsizes))
        classes = {name for _, laid in trial.layouts for name in classify(laid.layout)}
        tally.compared(
            [(trial.op, self.refused and not found, tuple(sorted(classes or {"contiguous"})))]
        )
        return found and with_context(self._twins, trial, actual, found)

    def _require_a_twin(self) -> None:
        outcome, layouts = self._expected.outcome, self._trial.layouts
        overlapping = [name for name, laid in layouts if laid.overlaps]
        if outcome.error:
            raise NotChecked(
                Reason.FAILS_IF_EXPANDED() if overlapping else Reason.NEEDS_ITS_VALUES()
            )
        if any(
            name in outcome.written and not self._twins.is_scratch(name) for name in overlapping
        ):
            raise NotChecked(Reason.WRITES_TO_EXPANDED())
        if any(name not in outcome.inputs for name, _ in layouts):
            raise NotChecked(Reason.NO_SUCH_TENSOR())

    def _beyond_rounding(self, found: Divergence) -> Divergence | None:
        """If the difference goes once PyTorch's ops give their packed values, it is theirs."""
        twins, trial, first = self._twins, self._trial, self._differences.first
        plain, twin = (self._expected.outcome, self._actual), self._expected.with_packed_values
        is_large = any(x.numel() > LARGE for x in twin.inputs.values())
        again = twins.outcome(trial, PackedSums if is_large else PackedValues)
        if is_large and first(twin, again):
            again = twins.outcome(trial, PackedValues)
        ops = cast(PackedValues, again.watch)
        if twin.error or (again.error and not self._actual.error):
            return self._beyond_noise(plain)
        if not first(twin, again):
            del again
            # It may also have gone by chance, or since any mode changes an op's path.
            if self._is_held_to_a_tolerance(found) or not first(
                plain[0], twins.outcome(trial, Watch)
            ):
                return self._beyond_noise(plain)
            for op, (count, total) in ops.rounded.items():
                self._left_open(
                    f"the result of PyTorch's {op}", count, total, bool(twins.call.own_op)
                )
            self._differences.gaps.add(Reason.PYTORCH_ROUNDS())
            return None
        if ops.wrong and not first(twin, twins.outcome(trial, Mending), noise=True):
            return self._blaming(min(ops.wrong, key=lambda wrong: wrong[0])[1], found)
        return self._beyond_noise((twin, again), plain)

    def _is_held_to_a_tolerance(self, found: Divergence) -> bool:
        part = self._expected.outcome.parts.get(Place(found.aspect, "".join(found.names)))
        return self._expected.has_own_tolerance and isinstance(part, Tensor) and is_inexact(part)

    def _blaming(self, op: str, found: Divergence) -> Divergence | None:
        """No change to the function would mend far strides, and nobody passes a module's own."""
        if (call := self._twins.call).own_op:
            return found
        if (unpassed := call.unpassed(self._trial.layouts)) or self._trial.is_far:
            for name in unpassed:  # an op that ignores their strides writes between their elements
                self._actual.trampled.pop(name, None)
            self._differences.gaps.add(Reason.PYTORCHS(op))
            return None
        return found._replace(evidence=(found.evidence or Evidence())._replace(culprit=op))

    def _beyond_noise(self, *pairs: tuple[Outcome, Outcome]) -> Divergence | None:
        """The last pair's difference, unless noise explains that of one of them."""
        for twin, actual in pairs:
            if not (found := self._differences.first(twin, actual, noise=True)):
                for place, (count, total) in self._differences.left_open.items():
                    self._left_open(str(place), count, total, True)
                break
        return found

    def _left_open(self, what: str, count: int, total: int, is_compared: bool) -> None:
        """Noise never excuses most of what `is_compared`. With values of our making, we may have
        brought it about."""
        trial, drowns = self._trial, is_compared and 2 * count > total
        bars = drowns and self._twins.call.is_chosen and self._expected is self._twins.given
        self._tally.facts |= {LeftOpen(trial.call, what, bars, count, total)} if count else set()
        if drowns:
            raise NotChecked(Reason.DROWNED())
