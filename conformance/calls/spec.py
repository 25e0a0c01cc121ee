"""The search of some calls: survey each one, and then screen its trials."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, takewhile
from math import inf

from stridecheck.conformance.harness.runner import Checker
from stridecheck.conformance.harness.search import Search
from stridecheck.conformance.harness.workers import jobs
from stridecheck.conformance.harness.workers.process import Died
from stridecheck.conformance.programs.search.blocks import Block
from stridecheck.conformance.programs.search.sources import Listed
from stridecheck.reports.record import OpTally, TargetRun
from stridecheck.strategies.calls.choice import CallChoice, Listing
from stridecheck.strategies.calls.plan import Outline, Survey
from stridecheck.strategies.calls.trial import CallKey, Trial

UNFINISHED = "the run ended first"


class CallSearch(Search):
    def __init__(self, checker: Checker, watch: Callable[[Search], None] = lambda _: None) -> None:
        super().__init__(checker, watch)
        self._choice = checker.options.calls or CallChoice()
        self._functions = self._chosen_functions()
        self._listings: dict[str, Listing] = {}
        self._calls: list[CallKey] = []
        self._surveys: dict[CallKey, Survey] = {}
        self._finished: set[CallKey] = set()

    def seeded(self) -> None:
        """With a time limit, what is left of it goes to drawn layouts."""
        every = self._every_call()
        self._calls = _shard_of(every, self.checker.options.shard)
        self._empty_shard = bool(every) and not self._calls
        entries = self.checker.known.entries
        self._begin([entry for entry in entries if self._choice.allows(entry.program().op)])
        self._in_parallel(self._check, takewhile(lambda _: self._clock.may_search(), self._calls))
        self.through(self._further() if self._clock.timed else ())
        self.bad_input = self._bad_input()

    def result(self) -> TargetRun:
        run, surveys = super().result(), self._surveys
        untriable = {call for call, survey in surveys.items() if not survey.outline}
        why = dict.fromkeys(set(self._calls) - self._finished - untriable, UNFINISHED)
        why |= {call: _gist(survey.obstacle) for call, survey in surveys.items() if survey.obstacle}
        notes = {note for survey in surveys.values() for note in survey.notes}
        left_out = {op: each.left_out for op, each in self._listings.items() if each.left_out}
        notes |= {f"{op}: {why}" for op, why in left_out.items()}
        tried = [*left_out, *(call.op for call in self._calls)]
        return replace(
            run,
            calls=len(self._calls),
            ops={op: OpTally() for op in tried} | run.ops,
            asked_ops=tuple(op for op in self._choice.functions or () if op in tried),
            notes=tuple(sorted(notes.union(run.notes))),
            unchecked=tuple(sorted(f"{call}: {reason}" for call, reason in why.items())),
        )

    def _chosen_functions(self) -> list[str]:
        with self.checker.pool.worker() as worker:
            return worker.call(None, jobs.chosen_functions, self._choice)

    def _every_call(self) -> list[CallKey]:
        self._in_parallel(self._list, iter(self._functions))
        return [call for function in self._functions for call in self._listings[function].calls]

    def _bad_input(self) -> list[str]:
        surveys = [self._surveys[call] for call in self._calls if call in self._surveys]
        return [f"{self.checker.profile.name}: {s.obstacle}" for s in surveys if s.is_bad_input]

    def _list(self, function: str) -> None:
        timeout = self.checker.profile.timeout
        with self.checker.pool.worker() as worker:
            try:
                listing = worker.call(timeout, jobs.list_calls, function, self._choice)
            except Died as died:
                listing = Listing([], f"while its samples were being made, the process {died}")
        self._listings[function] = listing

    def _check(self, call: CallKey, until: float = inf) -> None:
        checker = self.checker
        asked = call, checker.options.seed, self._choice.examples
        with checker.pool.worker() as worker:
            try:
                survey = worker.call(checker.profile.timeout, jobs.survey, *asked)
            except Died as died:
                survey, trials = self._after_death(call, died)
            else:
                trials = survey.outline.trials() if survey.outline else []
        self._surveys[call] = survey
        if self._explore(_block(trials), until) and trials:
            self._finished.add(call)

    def _after_death(self, call: CallKey, died: Died) -> tuple[Survey, list[Trial]]:
        """Its first trial will die too, and so become a finding."""
        return Survey(None, (), f"on packed copies, the process {died}"), [Trial(call)]

    def _further(self) -> Iterator[Block]:
        outlines: list[Outline] = [s.outline for s in self._surveys.values() if s.outline]
        size = self.checker.profile.mode.block
        for start in count(0, size) if outlines else ():
            for outline in outlines:
                if not self._clock.may_search():
                    return
                first = outline.examples + start
                yield _block(outline.drawn(range(first, first + size)))


def _block(trials: list[Trial]) -> Block:
    return Block(Listed(tuple(trials)), range(len(trials)))


def _shard_of(calls: list[CallKey], shard: tuple[int, int] | None) -> list[CallKey]:
    """In the order given, though a call's shard does not depend on that."""
    index, total = shard or (1, 1)
    ours = set(sorted(calls)[index - 1 :: total])
    return [call for call in calls if call in ours]


def _gist(obstacle: str) -> str:
    """Without the traceback that lies between a cause and its error."""
    first, *rest = obstacle.splitlines()
    said = (line for line in rest[1:] if not line.startswith(" "))
    return f"{first} {next(said, '')}".strip()
