"""A hang costs a whole timeout, so programs like one that hangs are passed over."""

from typing import NamedTuple

from conformance.causes.finding import Finding
from conformance.compare.divergence import Divergence
from conformance.modes.interface import Mode
from conformance.observe.heartbeat import SETUP
from reference_impl.program.trace import Moment, Traced
from reports.record import Cause


class Hang(NamedTuple):
    cause: Cause
    elements: int  # of its largest operand; reduction has shown that fewer do not hang

    @classmethod
    def of(cls, finding: Finding, mode: Mode) -> "Hang":
        case, divergence = mode.trace(finding.program), finding.divergence
        moments = divergence.moments_in(case.trace)
        cause = mode.cause(case, divergence, coarse=False)
        return cls(cause, max((_elements(m) for m in moments if _is_of(m, cause.op)), default=0))

    def threatens(self, case: Traced, mode: Mode) -> bool:
        """Whether a program has, at some point, all that this hang needs."""
        for call, moments in [(SETUP, case.trace.setup), *enumerate(case.trace.calls)]:
            uses = [
                at
                for at, m in enumerate(moments)
                if _is_of(m, self.cause.op) and _elements(m) >= self.elements
            ]
            for at in range(uses[0], len(moments)) if uses else ():
                there = Divergence("hang", "process", None, None, (), call, at)
                if self.cause.covers(mode.cause(case, there, coarse=False)):
                    return True
        return False


def _is_of(moment: Moment, op: str) -> bool:
    return moment.step is not None and moment.step.op == op


def _elements(moment: Moment) -> int:
    return max((x.numel() for x in moment.operands), default=0)
