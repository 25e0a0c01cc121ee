"""Run a program, and record what any target should show along the way."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

from stridecheck import reference_impl
from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.errors import REFUSALS, Unspecified
from stridecheck.reference_impl.observation import LARGE, Observation, observe, observe_memory
from stridecheck.reference_impl.program.beyond import Evaluate
from stridecheck.reference_impl.program.data import Program, Step
from stridecheck.reference_impl.program.interpret import Interpreter, Scope, bind
from stridecheck.reference_impl.registry import OPS
from stridecheck.reference_impl.storage import Storage
from stridecheck.reference_impl.strided import Tensor

_NAMES = {name: getattr(reference_impl, name) for name in reference_impl.__all__}
REFERENCE = Interpreter(SimpleNamespace(**_NAMES), CONSTANTS)

# Looking at everything after each write finds the step to blame, but takes quadratic time.
_THOROUGH_UP_TO = 32  # steps

Seen = dict[str, Any]  # for each variable, its Observation or the plain value of a check


class Moment(NamedTuple):
    """The state after one step, or at the end of a call."""

    step: Step | None
    error: Exception | None
    operands: list[Tensor]  # as they were before the step
    seen: Seen

    @property
    def tensors(self) -> dict[str, Observation]:
        return {name: x for name, x in self.seen.items() if type(x) is Observation}


@dataclass(eq=False)
class Trace:
    setup: list[Moment] = field(default_factory=list)
    calls: list[list[Moment]] = field(default_factory=list)
    unspecified: tuple[Step, Unspecified] | None = None  # the trace stops before this step
    inputs: set[Storage] = field(default_factory=set)  # the storages that the setup made
    exact: bool = True  # the reference's rules gave every result
    thorough: bool = False  # everything is looked at after each write

    @property
    def is_large(self) -> bool:
        """Whether it ends with a large tensor in sight."""
        ends = (call[-1] for call in self.calls if call)
        return any(
            type(x) is Observation and len(x.values) > LARGE
            for end in ends
            for x in end.seen.values()
        )


class Traced(NamedTuple):
    program: Program
    trace: Trace


class Recorder:
    """Runs steps one at a time, so that a generator can look at the tensors in between."""

    def __init__(
        self,
        stepwise: bool = True,
        fresh: Callable[[], str] | None = None,
        evaluate: Evaluate = REFERENCE.call,
        thorough: bool = False,
    ) -> None:
        """Unless `stepwise`, only the ends of calls are observed. `fresh` makes up a name."""
        self._fresh = fresh or map("unnamed_{}".format, count(1)).__next__
        self._stepwise = stepwise
        self._evaluate = evaluate
        # An observation holds until its storage is an operand of a mutation, which is seldom.
        self._seen: defaultdict[Storage, dict[int, tuple[Tensor, Observation]]] = defaultdict(dict)
        self._thorough = thorough

    def run(self, step: Step, scope: Scope) -> Moment:
        """The moment's step gives a name to each result that has none, so that all are seen."""
        names, mutates = step.operands, step.mutates
        before = []
        for name in names:
            if type(x := scope.get(name)) is Tensor:
                before.append(x.with_layout(x.layout))
        error = None
        try:
            result = self._evaluate(step, scope)
            if step.result or not mutates:
                if type(result) is tuple and type(step.result) is not tuple:
                    step = step.named(tuple([self._fresh() for _ in result]))
                elif step.result is None and result is not None:
                    step = step.named(self._fresh())
            bind(step, result, scope)
        except REFUSALS as refusal:
            error = refusal.with_traceback(None)
        if step.op not in OPS:  # it may write to anything, as a backward pass does
            self._seen.clear()
        elif mutates:
            for x in before:
                self._seen.pop(x.storage, None)
        if not self._stepwise:
            return Moment(step, error, before, {})
        if mutates and self._thorough:
            return Moment(step, error, before, self.see_all(scope))
        seen = self._see(names if error else (*step.results, *names), scope)
        if mutates:
            _add_memory(seen, {name: scope[name] for name in step.destinations})
        return Moment(step, error, before, seen)

    def repeat(self, step: Step, scope: Scope, made: Tensor, shown: Observation) -> Moment:
        """As `run`, for a step that takes no tensor, and is known to make one like `made`."""
        [name] = step.results
        x = scope[name] = Tensor(made.storage.copy(), made.layout, made.dtype)
        shown = shown._replace(storage=x.storage)
        self._seen[x.storage][id(x)] = x, shown
        return Moment(step, None, [], {name: shown} if self._stepwise else {})

    def see_all(self, scope: Scope) -> Seen:
        """Every variable, and the whole of each storage."""
        seen = self._see(scope, scope)
        _add_memory(seen, scope)
        return seen

    def _see(self, names: Iterable[str], scope: Scope) -> Seen:
        seen = {}
        for name in names:
            value = scope[name]
            if type(value) is Tensor:
                known = self._seen[value.storage]
                if (key := id(value)) not in known:
                    known[key] = value, observe(value)
                value = known[key][1]
            seen[name] = value
        return seen


def _add_memory(seen: Seen, scope: Scope) -> None:
    """The storages that these tensors do not cover: a write may have spilled into gaps."""
    first_over: dict[Storage, str] = {}
    covered = set()
    for name, x in scope.items():
        if type(x) is Tensor and (storage := x.storage) not in covered:
            first_over.setdefault(storage, name)
            nbytes = len(seen[name].values) * x.dtype.itemsize
            if nbytes == storage.nbytes() and x.layout.is_dense():
                covered.add(storage)
    for storage, name in first_over.items():
        if storage not in covered:
            seen[name] = seen[name]._replace(memory=observe_memory(scope[name]))


def boundary(outer: Scope, program: Program, call: tuple[str, ...], scope: Scope) -> Scope:
    """What a caller can see: every setup variable, what came back, and what it made of that."""
    returned = {f"result[{at}]": scope[name] for at, name in enumerate(program.returns)}
    later = [name for step in program.body if step.after for name in step.results if name in scope]
    rename = program.as_caller(call) if later else str
    return outer | returned | {rename(name): scope[name] for name in later}


def record(
    program: Program,
    stepwise: bool = True,
    evaluate: Evaluate = REFERENCE.call,
    thorough: bool = True,
) -> Trace:
    """The trace of a whole program. Each call that finishes ends with a moment that has no step."""
    trace = Trace(thorough=thorough and len(program.body) <= _THOROUGH_UP_TO)
    recorder = Recorder(stepwise, evaluate=evaluate, thorough=trace.thorough)

    def finishes(steps: tuple[Step, ...], scope: Scope, moments: list[Moment]) -> bool:
        for step in steps:
            try:
                moments.append(recorder.run(step, scope))
            except Unspecified as unspecified:
                trace.unspecified = (step, unspecified)
                return False
            if moments[-1].error and not step.guarded:
                return False
        return True

    outer: Scope = {}
    if not finishes(program.setup, outer, trace.setup):
        return trace
    trace.inputs = storages(outer)
    for call in program.calls:
        scope = {param: outer[name] for param, name in zip(program.params, call)}
        trace.calls.append([])
        if not finishes(program.body, scope, trace.calls[-1]):
            break
        if not stepwise:
            scope = boundary(outer, program, call, scope)
        trace.calls[-1].append(Moment(None, None, [], recorder.see_all(scope)))
    return trace


def run_steps(
    steps: Iterable[Step], scope: Scope | None = None, evaluate: Evaluate = REFERENCE.call
) -> Scope:
    """The variables after some steps. Any may be refused, and those that need it are left out."""
    scope = {} if scope is None else scope
    for step in steps:
        if all(name in scope for name in step.operands):
            with suppress(*REFUSALS):
                bind(step, evaluate(step, scope), scope)
    return scope


def storages(scope: Scope) -> set[Storage]:
    return {value.storage for value in scope.values() if type(value) is Tensor}
