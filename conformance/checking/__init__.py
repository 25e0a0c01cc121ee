"""Run programs on a target, in this process, and compare with the reference's trace."""

from collections.abc import Sequence

from conformance.checking.compare import Divergence
from conformance.checking.stepwise import check_stepwise
from conformance.checking.subject import Subject
from conformance.checking.tally import Tally
from conformance.checking.whole import check_whole
from strategies.generate import Generated

__all__ = ["Divergence", "Subject", "Tally", "check"]


def check(subject: Subject, cases: Sequence[Generated], tally: Tally) -> list[Divergence | None]:
    """The worst divergence of each program. What was and was not compared goes to `tally`."""
    for case in cases:
        if case.trace.unspecified:
            tally.count("unspecified", [case.trace.unspecified[0]])
    try:
        if subject.target.compile:
            found = check_whole(subject, cases, tally)
        else:
            found = [check_stepwise(subject, case, tally) for case in cases]
        if any(found):
            subject.require_usable()
        return found
    finally:
        subject.pulse.rest()
