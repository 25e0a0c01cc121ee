"""What a worker can be asked to do. Each job takes the worker's Subject first."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from time import monotonic
from typing import NamedTuple

from conformance.causes import alike, cause_of
from conformance.checking import Divergence, Subject, Tally, check
from conformance.checking.cases import traced
from conformance.loading import load
from conformance.reduce import Failure, Reducer
from conformance.running.sources import Source
from conformance.writeup.finding import write_up
from reference_impl.program import Program
from reference_impl.program.stored import from_json
from reference_impl.registry import OPS
from reports.record import Cause, Finding, OpTally, TargetRun
from strategies.generate import Generated
from strategies.vocabulary import Vocabulary

_SLICE = 0.5  # seconds of screening between reports to the search
_FAILURES_PER_SLICE = 8
_QUICK = 0.005  # seconds for a program, under which it pays to make several ahead
_MOST_AHEAD = 48


class Profile(NamedTuple):
    """What the search needs to know of a target, whose library it never imports."""

    blank: TargetRun
    vocabulary: Vocabulary
    whole: bool
    batch: int
    timeout: float
    held_to: frozenset[str]
    has_guide: bool


class Screened(NamedTuple):
    taken: int  # from the source
    programs: int  # of those, given to the target
    ops: dict[str, OpTally]
    failures: list[Failure]


def profile(subject: Subject) -> Profile:
    target = subject.target
    unobserved = [name for name, observer in subject.observers.items() if observer is None]
    blank = TargetRun(
        subject.loaded.name,
        target.description,
        target.demo,
        subject.environment(),
        unobserved=tuple(unobserved),
        missing_ops=tuple(op for op in OPS if op not in subject.vocabulary.offered),
    )
    whole = target.compile is not None
    # A target that compiles in batches is about as quick as its stand-in.
    has_guide = subject.stand_in is not None and target.batch == 1
    return Profile(
        blank, subject.vocabulary, whole, target.batch, subject.timeout, subject.held_to, has_guide
    )


def screen(
    subject: Subject, source: Source, indexes: range, hanging: frozenset[str], guided: bool = False
) -> Screened:
    """Check the first programs of `indexes`. Those with an op known to hang are passed over."""
    cases = source.cases(indexes, subject.target.compile is not None)
    tally, failures, taken, programs = Tally(), list[Failure](), 0, 0
    started, width = monotonic(), subject.target.batch
    ahead = width
    # Making many programs and then checking them is quicker than taking turns, as the code of
    # each side stays in the processor's cache.
    while made := list(islice(cases, ahead)):
        for batch in (made[at : at + width] for at in range(0, len(made), width)):
            subject.pulse.begin(indexes.start + taken)
            taken += len(batch)
            if guided and subject.stand_in:
                hints = check(subject.stand_in, batch, Tally())
                batch = [case for case, hint in zip(batch, hints) if hint and hint.kind == "value"]
            programs += len(batch)
            batch = _without(hanging, batch, tally) if hanging else batch
            for case, divergence in zip(batch, check(subject, batch, tally)):
                if divergence:
                    failures.append(Failure(case.program, divergence))
        spent = monotonic() - started
        if len(failures) >= _FAILURES_PER_SLICE or spent > _SLICE:
            break
        if spent < taken * _QUICK:
            ahead = max(width, min(4 * ahead, _MOST_AHEAD))
    return Screened(taken, programs, tally.by_op(), failures)


def _without(ops: frozenset[str], cases: list[Generated], tally: Tally) -> list[Generated]:
    kept = []
    for case in cases:
        steps = case.program.setup + case.program.body
        if any(step.op in ops for step in steps):
            tally.count("not_checked", steps)
        else:
            kept.append(case)
    return kept


def diverges(subject: Subject, program: Program) -> Divergence | None:
    subject.pulse.begin(0)
    return check(subject, [traced(program, subject.target.compile is not None)], Tally())[0]


def examine(subject: Subject, program: Program) -> tuple[dict[str, OpTally], Finding | None]:
    """Check one program as it stands."""
    subject.pulse.begin(0)
    tally, case = Tally(), traced(program, subject.target.compile is not None)
    [divergence] = check(subject, [case], tally)
    return tally.by_op(), divergence and describe(subject, Failure(case.program, divergence))


def describe(subject: Subject, failure: Failure) -> Finding:
    """The finding for a failure. Nothing is run on the target."""
    program, divergence = failure
    whole = subject.target.compile is not None
    case = traced(program, whole)
    cause = cause_of(case, divergence, whole, coarse=divergence.kind not in subject.held_to)
    return write_up(subject, case, divergence, cause)


def reduce(
    subject: Subject, failure: Failure, vocabulary: Vocabulary, known: Sequence[Cause]
) -> Finding | Cause:
    """The reduced finding, or the known cause that it comes down to."""
    if subject.stand_in and _repeats(subject.stand_in, failure):
        hint = reduce(subject.stand_in, failure, vocabulary, known)
        if isinstance(hint, Cause):
            return hint
        program = from_json(hint.program)
        if divergence := _repeats(subject, Failure(program, failure.divergence)):
            return describe(subject, Failure(program, divergence))
    if subject.target.batch > 1 and not _repeats(subject, failure):
        return describe(subject, failure)  # only its batch shows it, so no candidate would
    reduced, cause = _reduce_on(subject, failure, vocabulary, known)
    return cause if cause in known else describe(subject, reduced)


def _repeats(subject: Subject, failure: Failure) -> Divergence | None:
    again = diverges(subject, failure.program)
    return again if again and alike(again, failure.divergence) else None


@cache
def _eager() -> Subject:
    return Subject(load("eager"))


def _reduce_on(
    subject: Subject, failure: Failure, vocabulary: Vocabulary, known: Sequence[Cause]
) -> tuple[Failure, Cause]:
    # Moves are blind, and may lead to a call that the reference takes and PyTorch does not.
    unguarded = subject.loaded.name == "eager" or diverges(_eager(), failure.program)

    def confirmed(cases: Sequence[Generated]) -> list[Divergence | None]:
        found = zip(cases, check(subject, cases, Tally()))
        return [
            None if d and not unguarded and diverges(_eager(), c.program) else d for c, d in found
        ]

    return Reducer(
        confirmed,
        vocabulary,
        whole=subject.target.compile is not None,
        coarse=failure.divergence.kind not in subject.held_to,
        known=known,
        width=min(subject.target.batch, 8),
    ).reduce(failure)
