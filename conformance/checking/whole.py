"""Check a whole-program target: compile the body, call it, and look at the boundary."""

from collections.abc import Sequence
from traceback import walk_tb
from typing import Any

from conformance.checking.compare import Comparison, Divergence, compare_errors
from conformance.checking.freedoms import first_free
from conformance.checking.looking import keep
from conformance.checking.spelled import SpelledPrinter
from conformance.checking.subject import Subject
from conformance.checking.tally import Passed, Tally
from conformance.target import Function
from reference_impl.program import Program
from reference_impl.program.interpret import Scope, bind
from reference_impl.program.trace import Moment, Trace, boundary
from strategies.generate import Generated

_FILENAME = "<program>"

Outcome = Divergence | Passed | None


def check_whole(
    subject: Subject, cases: Sequence[Generated], tally: Tally
) -> list[Divergence | None]:
    outcomes: dict[int, Outcome] = {}
    groups: dict[object, list[int]] = {}
    for index, (program, trace) in enumerate(cases):
        if not _checkable(subject, trace):
            outcomes[index] = "not_checked"
        elif len(cases) > 1 and _may_share_a_graph(subject, cases[index]):
            groups.setdefault(len(program.calls), []).append(index)
        else:
            groups[index,] = [index]
    for group in groups.values():
        outcomes.update(zip(group, _run_or_halve(subject, [cases[index] for index in group])))
    found: list[Divergence | None] = []
    for index, (_, trace) in enumerate(cases):
        outcome = outcomes[index]
        moments = [moment for call in trace.calls for moment in call]
        if isinstance(outcome, str):
            tally.count(outcome, [moment.step for moment in moments])
        else:
            tally.compared(moments)
        found.append(None if isinstance(outcome, str) else outcome)
    return found


def _checkable(subject: Subject, trace: Trace) -> bool:
    free = any(first_free(subject.target.freedoms, trace, call) < len(call) for call in trace.calls)
    return bool(trace.calls) and not trace.unspecified and not free


def _may_share_a_graph(subject: Subject, case: Generated) -> bool:
    """One program that raises spoils a batch, so ask the stand-in first."""
    if any(moment.error for call in case.trace.calls for moment in call):
        return False
    if subject.stand_in is None:
        return True
    [outcome] = _run_or_halve(subject.stand_in, [case])
    return not isinstance(outcome, str) and (outcome is None or outcome.aspect != "error")


def _run_or_halve(subject: Subject, cases: list[Generated]) -> list[Outcome]:
    try:
        with subject.context():
            return _run(subject, cases)
    except _Raised as raised:
        if len(cases) == 1:
            return [_judge_error(subject, cases[0].trace, raised.call, raised.error)]
    half = len(cases) // 2
    return _run_or_halve(subject, cases[:half]) + _run_or_halve(subject, cases[half:])


class _Raised(Exception):
    def __init__(self, call: int, error: Exception) -> None:
        self.call = call
        self.error = error


def _run(subject: Subject, cases: list[Generated]) -> list[Outcome]:
    target = subject.target
    assert target.compile is not None
    outers = [_set_up(subject, trace.setup) for _, trace in cases]
    outcomes: list[Outcome] = [None] * len(cases)
    count = target.proof() if target.proof else None
    joined = _join([program for program, _ in cases])
    for call in range(len(cases[0].trace.calls)):
        subject.pulse.beat(call, len(cases[0].trace.calls[call]) - 1)
        inputs = [outer[name] for (p, _), outer in zip(cases, outers) for name in p.calls[call]]
        try:
            if call == 0:
                function = target.compile(_define(subject, joined))
            result = function(*inputs)
        except Exception as error:
            if target.proof and target.proof() == count and _ran_eagerly(error):
                return ["not_checked"] * len(cases)
            raise _Raised(call, error) from None
        if target.proof and target.proof() == count:
            return ["not_checked"] * len(cases)
        returned = iter([result] if len(joined.returns) == 1 else result or ())
        for index, ((program, trace), outer) in enumerate(zip(cases, outers)):
            scope = boundary(outer, [next(returned, None) for _ in program.returns])
            earlier = outcomes[index]
            if not isinstance(earlier, Divergence) or earlier.kind not in subject.held_to:
                outcomes[index] = _judge_end(subject, trace, call, scope) or earlier
    return outcomes


def _judge_end(subject: Subject, trace: Trace, call: int, scope: Scope) -> Outcome:
    moments = trace.calls[call]
    end, comparison = moments[-1], Comparison(subject)
    # How much storage lies behind a new result is the compiler's business.
    sights = [s if s.storage in trace.inputs else s._replace(memory=None) for s in end.sights]
    found = compare_errors(subject, end.error, []) or comparison.compare(sights, scope)
    seen = keep(subject, end.sights, scope) if found else ()
    return found and found._replace(call=call, at=len(moments) - 1, seen=seen)


def _judge_error(subject: Subject, trace: Trace, call: int, error: Exception) -> Outcome:
    if subject.is_unsupported(None, error):
        return "unsupported"
    chain: list[BaseException] = [error]
    while (inner := _wrapped(chain[-1])) and inner not in chain:
        chain.append(inner)
    found = compare_errors(subject, trace.calls[call][-1].error, chain)
    return found and found._replace(call=call, at=len(trace.calls[call]) - 1)


def _ran_eagerly(error: Exception) -> bool:
    return any(frame.f_code.co_filename == _FILENAME for frame, _ in walk_tb(error.__traceback__))


def _wrapped(error: BaseException) -> BaseException | None:
    return getattr(error, "inner_exception", None) or error.__cause__ or error.__context__


def _set_up(subject: Subject, moments: list[Moment]) -> Scope:
    scope: Scope = {}
    for moment in moments:
        if moment.step and not moment.error:
            bind(moment.step, subject.call(moment.step, scope), scope)
    return scope


def _join(programs: list[Program]) -> Program:
    """One function that does the work of all, on all their inputs."""
    apart = [program.renamed(f"{{}}_{at}".format) for at, program in enumerate(programs)]
    return Program(
        params=tuple(name for program in apart for name in program.params),
        body=tuple(step for program in apart for step in program.body),
        returns=tuple(name for program in apart for name in program.returns),
    )


def _define(subject: Subject, program: Program) -> Function:
    """Compilers read bytecode, so the program is printed from its data and defined."""
    namespace: dict[str, Any] = {}

    def refer(value: Any, name: str) -> str:
        namespace[f"the_{name}"] = value
        return f"the_{name}"

    source = "\n".join(SpelledPrinter(subject, refer).function(program))
    exec(compile(source, _FILENAME, "exec"), namespace)
    function: Function = namespace["program"]
    function.__module__ = "program"  # the JIT wants one
    return function
