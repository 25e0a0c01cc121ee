"""Reduce a trial of a call to the fewest arguments, and the plainest layouts."""

from collections.abc import Iterator
from dataclasses import replace

from stridecheck.conformance.calls.checker import Calls, Planned
from stridecheck.conformance.harness.findings import Failure
from stridecheck.conformance.harness.reduction import Reducer
from stridecheck.reports.record import Cause
from stridecheck.strategies.calls.trial import Trial


class TrialReducer(Reducer[Calls]):
    def reduce(self, failure: Failure) -> tuple[Failure, Cause]:
        case, divergence = Planned(failure.program), failure.divergence
        while not (met := self._met(cause := self.mode.cause(case, divergence, self.coarse))):
            untried = (Planned(t) for t in _simpler(case.program) if repr(t) not in self._tried)
            if not (better := next(self._alike_among(untried, divergence), None)):
                break
            case, divergence = better
        return Failure(case.program, divergence), met or cause


def _simpler(trial: Trial) -> Iterator[Trial]:
    layouts = dict(trial.layouts)
    if layouts:
        yield trial.laid_out({})
    if len(layouts) > 1:
        yield from (trial.laid_out({name: laid}) for name, laid in layouts.items())
    for name in layouts:
        yield trial.laid_out({other: laid for other, laid in layouts.items() if other != name})
    if trial.distinct:
        yield replace(trial, distinct=False)
    # A fast path may need all of them to be alike.
    for trait in dict.fromkeys(trait for laid in layouts.values() for trait in laid.names):
        plainer = {name: laid.without(trait) for name, laid in layouts.items()}
        if len(layouts) > 1 and all(laid.is_valid() for laid in plainer.values()):
            yield trial.laid_out(plainer)
    for name, laid in layouts.items():
        yield from (trial.laid_out(layouts | {name: each}) for each in laid.plainer())
