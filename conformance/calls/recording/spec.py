"""The calls that a project's tests made. Nobody chose them for us, so not all can be checked, and a
pass says which were not."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from stridecheck.conformance.calls.recording.spool import DEFAULT_MIB, Recorded
from stridecheck.conformance.calls.sizing import Survey
from stridecheck.conformance.calls.spec import CallSpec
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.workers.main_loop import InternalError
from stridecheck.conformance.harness.workers.process import Died
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.gaps import Reason
from stridecheck.strategies.calls.trial import CallKey, Trial

if TYPE_CHECKING:  # it needs torch, which the runner's process never imports
    from stridecheck.conformance.calls.recording.subject import RecordedSubject

DEFAULT_SECONDS = 600.0  # for a package
DEFAULT_CALL_SECONDS = 60.0
# These are not a function's own doing, so it needs a check all the same.
_NOT_ITS_DOING = (
    Reason.NO_TIME,
    Reason.SLOW,
    Reason.HANGS_ALONE,
    Reason.NO_ROOM,
    Reason.NO_GPU_MEMORY,
)


@dataclass(frozen=True)
class RecordedSpec(CallSpec):
    folder: str = ""  # a Spool's
    seconds: float = DEFAULT_SECONDS  # what has been found by then is still reduced and confirmed
    call_seconds: float = DEFAULT_CALL_SECONDS
    call_mib: int = DEFAULT_MIB

    def subject(self, heartbeat: Heartbeat) -> "RecordedSubject":
        from stridecheck.conformance.calls.recording.subject import RecordedSubject

        return RecordedSubject(self.name, self.folder, self.settings.imports, heartbeat)

    def modules(self) -> list[str]:
        return [f"{__package__}.subject"]

    def replay_options(self) -> tuple[str, ...]:
        size = f"--stridecheck-call-size={self.call_mib}"
        return self.flags + (size,) * (self.call_mib > DEFAULT_MIB)

    def calls(self, search: Search[Trial]) -> list[CallKey]:
        recorded = Recorded.load(self.folder, self.name)
        return [call.key for call in recorded.calls if self.allows(call.op)]

    def check(self, search: Search[Trial], call: CallKey, until: float = inf) -> Survey:
        """One that we trip over must not cost the others."""
        if monotonic() >= (end := search.started + self.seconds):
            return Survey(obstacle=Reason.NO_TIME())
        try:
            survey = super().check(search, call, min(end, monotonic() + self.call_seconds))
        except (InternalError, BadInput) as error:
            reason = Reason.OUR_FAULT if isinstance(error, InternalError) else Reason.BAD_INPUT
            gap = reason(str(error).strip().rpartition("\n")[2])
            return Survey(None, (gap.of(call.op, "required"),), gap, f"{call.op}: {gap}")
        if survey.outline and survey.obstacle:
            why = Reason.NO_TIME() if monotonic() >= end else Reason.SLOW(f"{self.call_seconds:g}")
            survey = survey._replace(obstacle=why)
        return survey._replace(complaint="")

    def after_death(self, call: CallKey, died: Died) -> Survey:
        """Without its test and its files, a call may crash, or wait for ever for something."""
        reason = Reason.HANGS_ALONE if died.kind == "hang" else Reason.CRASHES_ALONE
        return Survey(obstacle=reason(died))

    def account(self, search: Search[Trial], surveys: Mapping[CallKey, Survey]) -> None:
        run, recorded = search.run, Recorded.load(self.folder, self.name)
        run.calls = sum(bool(survey.outline) for survey in surveys.values())
        run.asked_ops = self.settings.ops or ()
        # What stands for a whole test has that test's name.
        gaps = [gap for gap in recorded.gaps if self.allows(gap.op) or "::" in gap.op]
        faults = [gap.of(gap.op, "required") for gap in gaps if gap.reason is Reason.OUR_FAULT]
        search.bad_input += sorted(f"{gap.op}: {gap}" for gap in faults)
        gaps += [s.obstacle.of(c.op, "recording", str(c)) for c, s in surveys.items() if s.obstacle]
        checked = {op for op, tally in search.so_far().ops.items() if tally.checked}
        owed = (gap for gap in gaps if gap.reason in _NOT_ITS_DOING and gap.op not in checked)
        run.gaps += (*gaps, *faults, *(gap.of(gap.op, "required") for gap in owed))
        if (others := recorded.seen - len(surveys)) > 0:
            run.gaps += (Reason.NOT_KEPT(f"{others:,}", f"{recorded.seen:,}").of("", "recording"),)
        if not recorded.calls:
            run.gaps += (Reason.NONE_RECORDED().of("", "required"),)
