"""Compile programs, several as one function where a target allows, and judge each call."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from itertools import product
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from stridecheck.conformance.harness.findings import Divergence
from stridecheck.conformance.harness.tally import Tally
from stridecheck.conformance.programs.compare.errors import chain_of, compare_errors
from stridecheck.conformance.programs.compare.tensors import Comparison
from stridecheck.conformance.programs.modes.refused_step import refused_step
from stridecheck.conformance.programs.moments import tallied
from stridecheck.conformance.programs.observe.driver import NOT_OFFERED, Driver
from stridecheck.conformance.programs.observe.function import define, join, ran_eagerly
from stridecheck.conformance.programs.observe.reading import for_a_picture
from stridecheck.conformance.programs.oracles.freedoms import first_free
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.interpret import Scope, bind
from stridecheck.reference_impl.program.trace import Moment, Trace, Traced, boundary


class Declined(NamedTuple):
    """The target does not offer these steps, so the others of their program were not checked."""

    steps: list[Step]
    kind: str = "unsupported"


Outcome = Divergence | Declined | Literal["not_checked"] | None
_FORESEEN: WeakKeyDictionary[Trace, dict[Driver, Outcome]] = WeakKeyDictionary()


def check_in_batches(
    driver: Driver, cases: Sequence[Traced], tally: Tally
) -> list[Divergence | None]:
    outcomes: dict[int, Outcome] = {}
    groups: dict[object, list[int]] = {}
    for index, (program, trace) in enumerate(cases):
        if obstacle := _obstacle(driver, cases[index]):
            outcomes[index] = obstacle
            if isinstance(obstacle, Declined):
                tally.declined(NOT_OFFERED)
        elif len(cases) > 1 and _may_share_a_graph(driver, cases[index]):
            groups.setdefault((len(program.calls), trace.is_large), []).append(index)
        else:
            groups[index] = [index]
    for group in groups.values():
        outcomes.update(zip(group, _run_or_halve(driver, [cases[index] for index in group], tally)))
    found: list[Divergence | None] = []
    for index, (_, trace) in enumerate(cases):
        outcome = outcomes[index]
        moments = [moment for call in trace.calls for moment in call]
        if outcome is None or isinstance(outcome, Divergence):
            tally.compared(tallied(moments))
        else:
            declined = outcome.steps if isinstance(outcome, Declined) else []
            ops = {step.op for step in declined}
            tally.count("unsupported", declined)
            tally.count("not_checked", [m.step for m in moments if m.step and m.step.op not in ops])
        found.append(outcome if isinstance(outcome, Divergence) else None)
    return found


def foreseen(stand_in: Driver, case: Traced) -> Outcome:
    """What a stand-in makes of a program. It is asked only once."""
    outcomes = _FORESEEN.setdefault(case.trace, {})
    if stand_in not in outcomes:
        outcomes[stand_in] = (
            _obstacle(stand_in, case) or _run_or_halve(stand_in, [case], Tally())[0]
        )
        stand_in.heartbeat.rest()
    return outcomes[stand_in]


def _obstacle(driver: Driver, case: Traced) -> Outcome:
    program, trace = case
    if not _checkable(driver, trace):
        return "not_checked"
    lacking = list(filter(driver.lacks, program.setup + program.body))
    return Declined(lacking) if lacking else None


def _checkable(driver: Driver, trace: Trace) -> bool:
    free = any(first_free(driver.target.freedoms, trace, call) < len(call) for call in trace.calls)
    return bool(trace.calls) and not trace.unspecified and not free


def _may_share_a_graph(driver: Driver, case: Traced) -> bool:
    """One program that raises spoils a batch, so ask the stand-in first. A backward pass would
    run through the others too."""
    program, trace = case
    if program.inside != program.body or any(m.error for call in trace.calls for m in call):
        return False
    if driver.stand_in is None:
        return True
    outcome = foreseen(driver.stand_in, case)
    return outcome is None or (isinstance(outcome, Divergence) and outcome.aspect != "error")


def _run_or_halve(driver: Driver, cases: list[Traced], tally: Tally) -> list[Outcome]:
    try:
        with driver.context(), driver.suited_to(cases[0].trace.is_large):
            looked = Tally()  # which counts only if the cases need not be run again
            outcomes = _run(driver, cases, looked)
        tally.add(looked)
        return outcomes
    except _Raised as raised:
        if len(cases) == 1:
            return [_judge_error(driver, cases[0], raised, tally)]
    half = len(cases) // 2
    return _run_or_halve(driver, cases[:half], tally) + _run_or_halve(driver, cases[half:], tally)


class _Raised(Exception):
    def __init__(self, run: int, call: int, error: Exception) -> None:
        self.run = run
        self.call = call
        self.error = error


def _run(driver: Driver, cases: list[Traced], tally: Tally) -> list[Outcome]:
    target = driver.target
    assert target.compile is not None
    outcomes: list[Outcome] = [None] * len(cases)
    comparisons = [Comparison(driver, tally, case) for case in cases]
    count = target.proof() if target.proof else None
    joined = join([program for program, _ in cases])
    for run, call in product(range(target.runs), range(len(cases[0].trace.calls))):
        if call == 0:
            outers = [_set_up(driver, trace.setup) for _, trace in cases]
        driver.heartbeat.beat(call, len(cases[0].trace.calls[call]) - 1)
        inputs = [outer[name] for (p, _), outer in zip(cases, outers) for name in p.calls[call]]
        try:
            if run == call == 0:
                function = target.compile(define(driver, joined))
            result = function(*inputs)
        except Exception as error:
            if target.proof and target.proof() == count and ran_eagerly(error):
                return ["not_checked"] * len(cases)
            raise _Raised(run, call, error) from None
        if target.proof and target.proof() == count:
            return ["not_checked"] * len(cases)
        returned = iter([result] if len(joined.returns) == 1 else result or ())
        for index, ((program, trace), outer) in enumerate(zip(cases, outers)):
            names = program.calls[call]
            inner = {name: outer[given] for name, given in zip(program.params, names)}
            results = {name: next(returned, None) for name in program.returns}
            try:
                later = _afterwards(driver, program, results | inner)
            except Exception as error:
                raise _Raised(run, call, error) from None
            scope = boundary(outer, program, names, later | results)
            earlier = outcomes[index]
            if not isinstance(earlier, Divergence) or earlier.kind not in driver.held_to:
                found = _judge_end(driver, comparisons[index], trace, call, scope)
                outcomes[index] = found._replace(run=run) if found else earlier
    for (_, trace), comparison in zip(cases, comparisons):
        if comparison.unread:
            tally.count("unread", [m.step for call in trace.calls for m in call if not m.error])
    return outcomes


def _afterwards(driver: Driver, program: Program, scope: Scope) -> Scope:
    """The steps that follow the function are not compiled, though its backward pass is."""
    for step in program.body[len(program.inside) :]:
        with suppress(Exception) if step.guarded else nullcontext():
            bind(step, driver.call(step, scope), scope)
    return scope


def _judge_end(
    driver: Driver, comparison: Comparison, trace: Trace, call: int, scope: Scope
) -> Divergence | None:
    moments = trace.calls[call]
    end = moments[-1]
    # How much storage lies behind a new result is the compiler's business.
    made = {
        n: x._replace(memory=None) for n, x in end.tensors.items() if x.storage not in trace.inputs
    }
    comparison.forget_storages()
    at = len(moments) - 1
    found = compare_errors(driver, end.error, [])
    found = found or comparison.compare(end.seen | made, scope, call, at)
    seen = for_a_picture(driver, end.tensors, scope) if found else {}
    return found and found._replace(call=call, at=at, evidence=seen)


def _judge_error(driver: Driver, case: Traced, raised: _Raised, tally: Tally) -> Outcome:
    chain, moments = chain_of(raised.error), case.trace.calls[raised.call]
    found = compare_errors(driver, moments[-1].error, chain)
    if driver.is_unsupported(None, raised.error):
        tally.declined(raised.error)
        step = refused_step(case.program, chain)
        return Declined([step] if step else [])
    return found and found._replace(run=raised.run, call=raised.call, at=len(moments) - 1)


def _set_up(driver: Driver, moments: list[Moment]) -> Scope:
    scope: Scope = {}
    for moment in moments:
        if moment.step and not moment.error:
            bind(moment.step, driver.call(moment.step, scope), scope)
    return scope
