"""The search of a file's calls: survey each one, and then screen its trials."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count, takewhile

from conformance.running.blocks import Block
from conformance.running.checker import Checker
from conformance.running.search import Search
from conformance.settings.options import CallChoice
from conformance.sources.programs import Listed
from conformance.workers import jobs
from conformance.workers.process import Died
from reference_impl.errors import BadInput
from reference_impl.text import unknown
from reports.record import OpTally, TargetRun
from strategies.calls.plan import Outline, Survey
from strategies.calls.trial import CallKey, Trial

_UNFINISHED = "the run ended first"


class CallSearch(Search):
    def __init__(self, checker: Checker, watch: Callable[[Search], None] = lambda _: None) -> None:
        super().__init__(checker, watch)
        self._choice = checker.options.calls or CallChoice()
        self._calls = _chosen(checker, self._choice)
        self._empty_shard = not self._calls
        self._surveys: dict[CallKey, Survey] = {}
        self._finished: set[CallKey] = set()

    def seeded(self) -> None:
        """With a time limit, what is left of it goes to drawn layouts."""
        self._begin()
        self._in_parallel(self._check, takewhile(lambda _: self._clock.may_search(), self._calls))
        self.through(self._further() if self._clock.timed else ())
        surveys = [self._surveys[call] for call in self._calls if call in self._surveys]
        name = self.checker.profile.name
        self.bad_input = [f"{name}: {s.obstacle}" for s in surveys if s.is_bad_input]

    def result(self) -> TargetRun:
        run, surveys = super().result(), self._surveys
        why = dict.fromkeys(set(self._calls) - self._finished, _UNFINISHED)
        why |= {call: _gist(survey.obstacle) for call, survey in surveys.items() if survey.obstacle}
        notes = {note for survey in surveys.values() for note in survey.notes}
        return replace(
            run,
            calls=len(self._calls),
            ops={call.op: OpTally() for call in self._calls} | run.ops,
            notes=tuple(sorted(notes.union(run.notes))),
            unchecked=tuple(sorted(f"{call}: {reason}" for call, reason in why.items())),
        )

    def _check(self, call: CallKey) -> None:
        checker, trials = self.checker, [Trial(call)]
        asked = call, checker.options.seed, self._choice.examples
        with checker.pool.worker() as worker:
            try:
                survey = worker.call(checker.profile.timeout, jobs.survey, *asked)
            except Died as died:  # its first trial will die too, and so become a finding
                survey = Survey(None, (), f"on packed copies, the process {died}")
            else:
                trials = survey.outline.trials() if survey.outline else []
        self._surveys[call] = survey
        if self._explore(_block(trials)):
            self._finished.add(call)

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


def _chosen(checker: Checker, choice: CallChoice) -> list[CallKey]:
    """In the file's order, though a call's shard does not depend on that."""
    calls, name = checker.profile.calls, checker.profile.name
    functions = dict.fromkeys(call.op for call in calls)
    for function in (*(choice.functions or ()), *choice.skipped):
        if function not in functions:
            raise BadInput(f"{name}: {unknown('function', function, functions)}")
    wanted = set(functions if choice.functions is None else choice.functions) - set(choice.skipped)
    if not wanted:
        raise BadInput(f"{name}: --ops and --skip-ops leave no call to check")
    index, total = checker.options.shard or (1, 1)
    ours = set(sorted(call for call in calls if call.op in wanted)[index - 1 :: total])
    return [call for call in calls if call in ours]


def _gist(obstacle: str) -> str:
    """Without the traceback that lies between a cause and its error."""
    first, *rest = obstacle.splitlines()
    said = (line for line in rest[1:] if not line.startswith(" "))
    return f"{first} {next(said, '')}".strip()
