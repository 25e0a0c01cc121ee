"""The search of the calls that a project's tests made. Not all of them can be checked, and a pass
says which were not."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from time import monotonic

from stridecheck.conformance.calls.recording.spool import NO_ROOM, OUR_FAULT, Recorded
from stridecheck.conformance.calls.spec import UNFINISHED, CallSearch
from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.workers.main_loop import InternalError
from stridecheck.conformance.harness.workers.process import Died
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.record import TargetRun
from stridecheck.reports.wording import counted, listed
from stridecheck.strategies.calls.plan import Survey
from stridecheck.strategies.calls.trial import CallKey, Trial

DEFAULT_SECONDS = 600.0  # for a package
_SECONDS_PER_CALL = 20.0
_NO_TIME = "there was no time left (--time)"
_SLOW = f"only some of its layouts were tried, in {_SECONDS_PER_CALL:g} s"
_TOO_SLOW = "it is too slow outside its test (--timeout)"
_NOT_ITS_DOING = (_NO_TIME, _SLOW, _TOO_SLOW, NO_ROOM)  # so a function needs a check all the same


class RecordedSearch(CallSearch):
    """Time ends only the search. What has been found by then is always reduced and confirmed."""

    def __init__(self, checker: Checker, watch: Callable[[Search], None] = lambda _: None) -> None:
        super().__init__(checker, watch)
        self._recorded = Recorded.load(str(checker.options.recordings), checker.profile.name)
        self._faults = [
            f"{op}: {why}"
            for why, ops in sorted(self._recorded.left_out.items())
            for op in sorted(ops)
            if why.startswith(OUR_FAULT) and (self._choice.allows(op) or "::" in op)  # a whole test
        ]
        self._until = monotonic() + (self._choice.seconds or DEFAULT_SECONDS)

    def result(self) -> TargetRun:
        run, recorded = super().result(), self._recorded
        reasons = {
            why: {*filter(self._choice.allows, ops)} for why, ops in recorded.left_out.items()
        }
        for call in set(self._calls) - self._finished:
            survey = self._surveys.get(call)
            why = survey.obstacle.partition(":")[0] or _SLOW if survey else _NO_TIME
            reasons.setdefault(why, set()).add(call.op)
        checked = {op for op, tally in run.ops.items() if tally.checked}
        missed = {op for ops in reasons.values() for op in ops} - checked
        left_out = [
            f"{share} of {listed(sorted(some), 6)}, as {why}"
            for share, part in (("every call", missed), ("some calls", checked))
            for why, ops in sorted(reasons.items())
            if (some := ops & part)
        ]
        if (others := recorded.seen - len(self._calls)) > 0:
            left_out.append(
                f"{others:,} of the {counted(recorded.seen, 'call')} seen, as a few are kept"
            )
        unchecked = [
            f"{op}: {why}"
            for why in _NOT_ITS_DOING
            for op in sorted(reasons.get(why, set()) & missed)
        ]
        unchecked += ["no call with a tensor argument was recorded"] * (not recorded.calls)
        details = [line for line in run.unchecked if not line.endswith(UNFINISHED)]
        details += [f"{op}: {why}" for why, ops in recorded.left_out.items() for op in ops]
        return replace(
            run,
            calls=sum(bool(survey.outline) for survey in self._surveys.values()),
            left_out=tuple(left_out),
            asked_ops=self._choice.functions or (),
            notes=tuple(sorted({*run.notes, *details})),
            unchecked=(*sorted(self._faults), *unchecked),
        )

    def _every_call(self) -> list[CallKey]:
        return [call.key for call in self._recorded.calls if self._choice.allows(call.op)]

    def _chosen_functions(self) -> list[str]:
        return []

    def _check(self, call: CallKey, until: float = inf) -> None:
        """Nobody chose these calls for us, so one that we trip over must not cost the others."""
        try:
            if monotonic() < self._until:
                super()._check(call, min(self._until, monotonic() + _SECONDS_PER_CALL))
        except (InternalError, BadInput) as error:
            said = str(error).strip().rpartition("\n")[2]
            why = f"{OUR_FAULT}: {said}" if isinstance(error, InternalError) else said
            self._surveys[call] = Survey(None, (), why)
            self._faults.append(f"{call.op}: {why}")

    def _after_death(self, call: CallKey, died: Died) -> tuple[Survey, list[Trial]]:
        """Without its test and its files, a call may crash, or wait for ever for something."""
        why = _TOO_SLOW if died.kind == "hang" else "it crashes outside its test"
        return Survey(None, (), f"{why}: it {died}"), []

    def _bad_input(self) -> list[str]:
        return sorted(self._faults)
