"""What a process holds when it checks calls. A subclass says where they come from."""

import sys
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from stridecheck.conformance.calls.checker import CallChecker
from stridecheck.conformance.calls.devices import (
    LOST,
    DeviceLost,
    fault_on,
    in_use,
    minding,
    started,
)
from stridecheck.conformance.calls.judging.comparison import check_trial
from stridecheck.conformance.calls.judging.describing import faulted
from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.judging.survey import gaps_in, outline_of, why_unchecked
from stridecheck.conformance.calls.judging.twins import FailsAsGiven, Twins, WrongAsGiven
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.family import CannotBeMade
from stridecheck.conformance.calls.running.options import CallOptions
from stridecheck.conformance.calls.sizing import Survey
from stridecheck.conformance.calls.writeup.finding import Origin
from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Subject, Unusable
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.targets.loading import Loaded
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.reports.record import TargetRun
from stridecheck.strategies.calls.plan import Outline
from stridecheck.strategies.calls.trial import HUGE, CallKey, Trial

_TIMEOUT = 60.0  # seconds for one run, which may compile a kernel


class CallSubject(Subject[Trial, Trial]):
    checker: CallChecker
    options = CallOptions()  # for every call
    has_guard_pages = sys.platform == "linux"

    def __init__(self, loaded: Loaded, origin: Origin, heartbeat: Heartbeat) -> None:
        self.loaded, self.checker, self.heartbeat = loaded, CallChecker(origin), heartbeat
        self.timeout = loaded.target.timeout or _TIMEOUT * (2 if loaded.target.compile else 1)
        self.held_to, self.built_on = loaded.held_to, loaded.built_on
        self._latest: dict[CallKey, Twins] = {}
        self.fault: DeviceLost | None = None  # that a trial has met
        in_use(())  # so that an earlier fault is not taken for ours
        self._lost_before = len(LOST)

    @property
    def is_spent(self) -> bool:
        return len(LOST) > self._lost_before

    @abstractmethod
    def fetch(self, key: CallKey) -> Call | None:
        """None if there is no longer such a call."""

    def failed(self, key: CallKey, failure: FailsAsGiven) -> Survey:
        """What it means that a call fails on its own arguments."""
        return Survey(obstacle=Reason.RAISES(gist(failure.error)))

    def empty_run(self) -> TargetRun:
        return replace(self.loaded.empty_run(), name=self.checker.origin.name, calls=0)

    def twins(self, key: CallKey) -> Twins:
        """Only the latest call's are kept. Raises as Twins does."""
        if key not in self._latest:
            self.close()
            try:
                with minding(started()):
                    self._latest[key] = self._twins_for(key)
            except DeviceLost as lost:
                said = f"{key.op} fails on the arguments that it was given"
                raise FailsAsGiven(said, lost.error) from None
        return self._latest[key]

    def _twins_for(self, key: CallKey) -> Twins:
        try:
            call = self.fetch(key)
        except CannotBeMade as why:
            raise NotChecked(Reason.ARGS_RAISE(gist(why.__cause__ or why))) from None
        if not call:
            raise NotChecked(Reason.GONE())
        call.adopt(self.options)
        twins = Twins(call, lambda: self.heartbeat.beat(0, 0))
        twins.has_guard_pages = self.has_guard_pages
        return twins

    def close(self) -> None:
        if self._latest:
            self._latest.popitem()[1].close()

    def survey(self, key: CallKey, seed: int) -> Survey:
        try:
            twins = self.twins(key)
        except FailsAsGiven as failure:
            return self.failed(key, failure)
        except WrongAsGiven as wrong:  # as its one trial will show
            if wrong.divergence.kind == "raises":
                return Survey(
                    Outline(key), (), Reason.RAISES(wrong.divergence.actual.splitlines()[0])
                )
            return Survey(Outline(key), (Reason.FAILS_WHEN_PACKED().of(key.op),))
        except NotChecked as why:
            return Survey(obstacle=why.gap)
        except BadInput as bad:
            return Survey(None, (), Reason.BAD_INPUT(bad), f"{self.loaded.name}: {bad}")
        finally:
            self.heartbeat.rest()
        outline = outline_of(twins, key, seed)
        obstacle, gaps = why_unchecked(twins, outline), gaps_in(twins, outline)
        if obstacle:  # a reference may still show it to be wrong
            outline = outline._replace(slots={}, configs=1)
        elif outline.dull and twins.call.devices and (lost := self._fault_if_distinct(twins, key)):
            outline = outline._replace(dull=False)
            gaps.append(Reason.LOST_TO_VALUES(lost).of(key.op))
        return Survey(None if obstacle and not twins.reference else outline, tuple(gaps), obstacle)

    def _fault_if_distinct(self, twins: Twins, key: CallKey) -> DeviceLost | None:
        """Or else most trials would each cost a process, and compare nothing."""
        try:
            with suppress(NotChecked), minding(twins.call.devices):
                twins.expectation(Trial(key, distinct=True))
        except DeviceLost as lost:
            self.fault = lost
        self.heartbeat.rest()
        return self.fault

    def run(self, cases: Sequence[Trial], tally: Tally) -> list[Divergence | None]:
        return [self.run_one(trial, tally) for trial in cases]

    def run_one(self, trial: Trial, tally: Tally) -> Divergence | None:
        """A stored trial may be of a call that has since gone, or that now fails as it is given."""
        bars = False
        try:
            twins = self.twins(trial.call)
            if trial.call.sizes or twins.call.is_a_copy:  # a test may draw its own sizes
                trial = trial.fitted(
                    {n: tuple(x.shape) for n, x in twins.given.outcome.inputs.items()}
                )
            self.heartbeat.beat(0, 0)
            with (
                minding(twins.call.devices),
                self.heartbeat.patient(10 if trial.asks == HUGE else 1),
            ):
                return check_trial(twins, trial, tally)
        except DeviceLost as lost:
            self.fault = lost
            if lost.trial:
                tally.compared([(trial.op, False, ())])
                return faulted(lost)
            gap = Reason.LOST_TO_VALUES(lost)
            bars = twins.has_expectation(trial)  # so a difference may have been under judgement
        except WrongAsGiven as wrong:
            tally.compared([(trial.op, False, ("contiguous",))])
            return wrong.divergence
        except FailsAsGiven as failure:
            gap = Reason.RAISES(gist(failure.error))
        except NotChecked as why:
            gap = why.gap
            bars = gap.reason is Reason.NO_GPU_MEMORY
        tally.count("not_checked", [trial])
        bars = bars and self.checker.origin.is_theirs
        tally.gaps.add(gap.of(trial.op, "required" if bars else "part", str(trial.call) * bars))
        return None

    def require_usable(self) -> None:
        if lost := fault_on(each for twins in self._latest.values() for each in twins.call.devices):
            raise Unusable(str(lost))
