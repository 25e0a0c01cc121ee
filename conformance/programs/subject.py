"""A target, loaded to run programs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from stridecheck.conformance.harness.findings import Divergence, Failure, Finding
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Subject
from stridecheck.conformance.harness.reduction import Check
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.programs.modes.op_by_op import OpByOp
from stridecheck.conformance.programs.modes.programs import EVERYTHING, ProgramChecker
from stridecheck.conformance.programs.modes.whole_program import WholeProgram
from stridecheck.conformance.programs.observe.driver import Driver
from stridecheck.conformance.programs.writeup.finding import write_up
from stridecheck.conformance.programs.writeup.script import repro_script
from stridecheck.conformance.targets.loading import EAGER_TARGET, Loaded, load
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import Traced
from stridecheck.reference_impl.registry import OPS
from stridecheck.reports import record
from stridecheck.reports.record import TargetRun
from stridecheck.strategies.arguments import UNMODELLED
from stridecheck.strategies.vocabulary import Vocabulary


class TargetSubject(Driver, Subject[Program, Traced]):
    checker: ProgramChecker

    def __init__(
        self, loaded: Loaded, heartbeat: Heartbeat | None = None, asked: Vocabulary = EVERYTHING
    ) -> None:
        super().__init__(loaded, heartbeat)
        target = loaded.target
        self.batch, self.built_on = target.batch, loaded.built_on
        self.asked_ops: tuple[str, ...] = ()
        quicker = target.stand_in if isinstance(target.stand_in, tuple) else [target.stand_in]
        self.stand_ins = stand_ins = [
            TargetSubject(loaded._replace(target=each), self.heartbeat.for_stand_in())
            for each in filter(None, quicker)
        ]
        self.stand_in = next(iter(stand_ins), None)
        sifts = bool(target.compile and self.stand_in and self.stand_in.target.compile)
        offered = asked.within(self.vocabulary), self.vocabulary.dtypes
        for each in (self, *stand_ins):  # what is reduced on one must run on the target
            mode = WholeProgram if each.target.compile else OpByOp
            each.checker = mode(*offered, loaded.is_eager, sifts)

    def empty_run(self) -> TargetRun:
        searched = {*OPS, *UNMODELLED * (not self.loaded.is_eager)}
        return replace(
            self.loaded.empty_run(),
            unobserved=tuple(sorted(name for name, look in self.observers.items() if not look)),
            missing_ops=tuple(sorted(searched - self.vocabulary.offered)),
            asked_ops=self.asked_ops,
        )

    def run(self, cases: Sequence[Traced], tally: Tally) -> list[Divergence | None]:
        for case in cases:
            if case.trace.unspecified:
                tally.count("unspecified", [case.trace.unspecified[0]])
        return self.checker.run(self, cases, tally)

    def check_for(self, failure: Failure[Program]) -> Check[Traced]:
        """Moves are blind, and may lead to a call that the reference takes and PyTorch does not."""
        check = super().check_for(failure)
        if self.loaded.is_eager or jobs.diverges(_eager(), failure.example):
            return check
        return lambda cases: [
            None if found and jobs.diverges(_eager(), case.program) else found
            for case, found in zip(cases, check(cases))
        ]

    def write_up(self, finding: Finding[Program]) -> record.Finding:
        case = self.checker.prepare(finding.example)
        return write_up(case, self.checker.whole, finding, partial(repro_script, self))


@cache
def _eager() -> TargetSubject:
    return TargetSubject(load(EAGER_TARGET))
