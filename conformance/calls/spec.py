"""The search of some calls, wherever they come from: survey each, and then screen its trials."""

import ast
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, takewhile
from math import inf
from operator import methodcaller
from typing import TYPE_CHECKING

from stridecheck.conformance.calls.compiling import allow_for_compiling
from stridecheck.conformance.calls.judging.summary import summed_up
from stridecheck.conformance.calls.running.options import CallOptions
from stridecheck.conformance.calls.sizing import Sizing, Survey
from stridecheck.conformance.harness.examples import Block, block_of
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.harness.interface import Spec
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.triage.ledger import Line
from stridecheck.conformance.harness.workers.process import Died, OutOfTime
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.registry import FAMILY
from stridecheck.reference_impl.text import unknown
from stridecheck.reports.gaps import Reason
from stridecheck.reports.record import OpTally
from stridecheck.strategies.calls.plan import Outline, sparing
from stridecheck.strategies.calls.trial import CallKey, Trial

if TYPE_CHECKING:  # it needs torch, which the runner's process never imports
    from stridecheck.conformance.calls.subject import CallSubject


@dataclass(frozen=True)
class CallSpec(Spec[Trial]):
    options: CallOptions = field(default_factory=CallOptions)  # for every call
    triton_on_cpu: bool = field(default=False, kw_only=True)

    @abstractmethod
    def subject(self, heartbeat: Heartbeat) -> "CallSubject": ...

    def load(self, heartbeat: Heartbeat) -> "CallSubject":
        if self.triton_on_cpu:
            from stridecheck.conformance.calls.triton.on_cpu import turn_on

            turn_on(self.options.bounds)
        subject = self.subject(heartbeat)
        subject.options = self.options
        if not subject.loaded.target.compile:  # or the compiler is what is checked
            allow_for_compiling(heartbeat)
        return subject

    def replay_options(self) -> tuple[str, ...]:
        return super().replay_options() + self.flags

    @property
    def flags(self) -> tuple[str, ...]:
        return ("--triton-on-cpu",) * self.triton_on_cpu + ("--no-bounds",) * (
            not self.options.bounds
        )

    @abstractmethod
    def calls(self, search: Search[Trial]) -> list[CallKey]:
        """Those that the settings ask for, in the order to check them."""

    def owns(self, lines: Sequence[str]) -> bool:
        """All but Python, so that a mistyped call is refused."""
        with suppress(SyntaxError, ValueError):
            return Trial.is_written_in(lines) or not ast.parse("\n".join(lines))
        return True

    def parse(self, lines: Sequence[str], origin: str) -> Trial:
        return Trial.parse(lines, origin)

    def allows(self, function: str) -> bool:
        ops = self.settings.ops
        return (ops is None or function in ops) and function not in self.settings.skip_ops

    def chosen(self, known: Collection[str]) -> list[str]:
        for name in (*(self.settings.ops or ()), *self.settings.skip_ops):
            if name.startswith(FAMILY):
                raise BadInput("families are for `run`; `check` takes each function by its name")
            if name not in known:
                raise unknown("op", name, known)
        if not (wanted := list(filter(self.allows, known))):
            raise BadInput("--ops and --skip-ops leave nothing to check")
        return wanted

    def explore(self, search: Search[Trial]) -> None:
        """With a time limit, what is left of it goes to drawn layouts."""
        every, (index, total) = self.calls(search), self.settings.shard or (1, 1)
        ours = set(sorted(every)[index - 1 :: total])  # whatever their order
        surveys = {call: Survey(obstacle=Reason.UNFINISHED()) for call in every if call in ours}
        run = search.run
        run.empty_shard = bool(every) and not ours
        run.ops = run.ops | {call.op: OpTally() for call in surveys}

        def check(call: CallKey) -> None:
            surveys[call] = self.check(search, call)

        try:
            entries = search.runner.known.entries
            search.begin([entry for entry in entries if self.allows(entry.example(self).op)])
            search.in_parallel(check, takewhile(lambda _: search.clock.may_search(), [*surveys]))
            outlines = [s.outline for s in surveys.values() if s.outline and s.outline.slots]
            further = _further(outlines, search.profile.checker.block) if search.clock.timed else ()
            search.through(takewhile(lambda _: search.clock.may_search(), further))
        finally:
            run.gaps += tuple(gap for survey in surveys.values() for gap in survey.gaps)
            run.gaps += tuple(summed_up(search.tally.facts))
            search.bad_input += [s.complaint for s in surveys.values() if s.complaint]
            self.account(search, surveys)

    def check(self, search: Search[Trial], call: CallKey, until: float = inf) -> Survey:
        sizing, met = Sizing(call, self.settings.seed), dict[int, Line[Trial]]()
        spared = set[str]()

        def new_bugs() -> list[Trial]:
            """While a baseline is updated, each layout needs its own entry."""
            wrong = [line.finding.example for line in met.values() if line.finding.fails]
            return [] if search.runner.known.updating else wrong

        def explore(trials: Sequence[Trial], is_large: bool) -> bool:
            """A failure of a large tensor takes seconds to judge, and one is enough to act on."""
            for some in ([each] for each in sparing(trials, spared)) if is_large else [trials]:
                if not search.explore(block_of(some), until, met):
                    return False
                spared.update(name for bug in new_bugs() for name, _ in bug.blamed if is_large)
            return True

        is_done = True
        for key in sizing:
            survey, is_done = self._survey(search, key), False
            trials = sizing.trials(key, survey)
            is_large = bool(survey.outline and survey.outline.is_large)
            with suppress(OutOfTime):
                is_done = explore(trials, is_large) and (
                    not met or explore([*sizing.apart], is_large)
                )
            # More sizes would mostly show the same bug again.
            if not is_done or (new_bugs() and sizing.has_tried_each_layout):
                break
        survey = sizing.summed_up()
        return survey._replace(
            gaps=(*survey.gaps, *(Reason.SPARED(name).of(call.op) for name in sorted(spared))),
            obstacle=survey.obstacle or (None if is_done else Reason.UNFINISHED()),
        )

    def _survey(self, search: Search[Trial], call: CallKey) -> Survey:
        with search.pool.worker() as worker:
            try:
                job = methodcaller("survey", call, self.settings.seed)
                survey: Survey = worker.call(search.profile.timeout, job)
            except Died as died:
                return self.after_death(call, died)
        return survey

    def after_death(self, call: CallKey, died: Died) -> Survey:
        """Its first trial will die too, and so become a finding."""
        return Survey(Outline(call), obstacle=Reason.DIES(died))

    def account(self, search: Search[Trial], surveys: Mapping[CallKey, Survey]) -> None:
        """Say in the run what became of the calls."""
        run = search.run
        run.calls = len(surveys)
        run.asked_ops = tuple(op for op in self.settings.ops or () if op in run.ops)
        for call, survey in surveys.items():
            if survey.obstacle:
                run.gaps += (survey.obstacle.of(call.op, "required", str(call)),)


def _further(outlines: Sequence[Outline], size: int) -> Iterator[Block[Trial]]:
    for start in count(0, size) if outlines else ():
        for outline in outlines:
            first = outline.examples + start
            yield block_of(outline.drawn(range(first, first + size)))
