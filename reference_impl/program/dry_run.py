"""Run a case on layouts alone, to learn its sizes and hold it to the limits before it allocates."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from stridecheck import reference_impl
from stridecheck.reference_impl import limits
from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.errors import REFUSALS, BadInput, NoValues, Unspecified, Why
from stridecheck.reference_impl.program.beyond import Beyond, Evaluate
from stridecheck.reference_impl.program.data import Program, Step
from stridecheck.reference_impl.program.interpret import Interpreter, Scope, bind
from stridecheck.reference_impl.program.validate import strange_keyword
from stridecheck.reference_impl.registry import OPS, Family
from stridecheck.reference_impl.strided import Tensor

T = TypeVar("T")
Rules = Mapping[str, Callable[..., Any]]

UNCOMPUTED: Any = object()  # the answer of a check on tensors that are tracked by layout alone


def with_few_values(attempt: Callable[[], T], steps: int, most: int = limits.MAX_ELEMENTS) -> T:
    """Keep the values of small tensors only, unless a size turns out to depend on larger ones.

    The more `steps` there are, roughly, the smaller those tensors.
    """
    try:
        with limits.layouts_only(max(4, min(4096, 50_000 // (steps + 1)))):
            return attempt()
    except NoValues:
        with limits.layouts_only(most):
            return attempt()


class DryRun:
    """Runs the steps of a case."""

    def __init__(self, beyond: Beyond | None, gradients: bool) -> None:
        self.beyond = beyond
        self._evaluate = (
            beyond.judge(gradients) if beyond else Interpreter(reference_impl, CONSTANTS).call
        )
        self._elements = 0
        self._tensors = 0

    def call(self, step: Step, scope: Scope) -> Any:
        """The step's result. It may raise a refusal or Unspecified, as the rule does."""
        result = _call(self._evaluate, step, scope, defers=bool(self.beyond))
        made = result if type(result) is tuple else (result,)
        self._tensors += len(made)
        if self._tensors > limits.MAX_TENSORS:
            raise BadInput(f"the steps make more tensors than the limit of {limits.MAX_TENSORS:,}")
        tensors = [x for x in (*made, *map(scope.get, step.operands)) if type(x) is Tensor]
        for tensor in tensors:
            limits.check_elements(tensor.numel())
            limits.check_elements(tensor.storage.nbytes() // tensor.dtype.itemsize)
        self._elements += max((tensor.numel() for tensor in tensors), default=0)
        if self._elements > limits.MAX_TOTAL_ELEMENTS:
            most = limits.MAX_TOTAL_ELEMENTS
            raise BadInput(f"together the steps handle more elements than the limit of {most:,}")
        return result


class Sketch:
    """Runs steps for their layouts: at any size, and past values that are not exact."""

    def __init__(self, extra_rules: Rules) -> None:
        self.extra_rules = extra_rules
        self._evaluate = Interpreter(reference_impl, CONSTANTS, extra_rules).call

    def call(self, step: Step, scope: Scope) -> Any:
        try:
            return _call(self._evaluate, step, scope)
        except Unspecified as unspecified:
            if unspecified.why not in (Why.INEXACT, Why.OUT_OF_RANGE, Why.UNKNOWN_VALUE):
                raise
        if step.op != "arange":  # only there can a float decide a size
            kwargs = tuple((key, _exact(value)) for key, value in step.kwargs)
            step = step._replace(args=tuple(map(_exact, step.args)), kwargs=kwargs)
        with limits.layouts_only(0):
            return _call(self._evaluate, step, scope)


def _exact(argument: Any) -> Any:
    return 1.0 if type(argument) is float else argument


def _call(evaluate: Evaluate, step: Step, scope: Scope, defers: bool = False) -> Any:
    """If `evaluate` `defers` to eager, that may take a keyword which the rule does not."""
    op = OPS.get(step.op)
    stranger = strange_keyword(step)
    if stranger and not defers:
        raise stranger
    try:
        result = evaluate(step, scope)
    except NoValues:
        if op and op.family is Family.CHECK:
            return UNCOMPUTED
        raise
    except RecursionError:
        raise BadInput(f"the arguments of {step.op} are nested too deeply") from None
    except BadInput as misfit:
        raise stranger or misfit from None
    except (*REFUSALS, Unspecified):
        raise
    except Exception as error:
        raise BadInput(f"these arguments do not fit {step.op}") from error
    if type(result) is Tensor and result.ndim > limits.MAX_RANK:
        raise BadInput(f"{result.ndim:,} dimensions are past the limit of {limits.MAX_RANK}")
    return result


def check_runnable(program: Program, beyond: Beyond | None = None) -> None:
    """Refuse a well-formed program that is past the limits, or misuses what its steps return."""

    def attempt() -> None:
        run = DryRun(beyond, program.has_gradients)
        outer: Scope = {}
        if not _finishes(run, "setup", program.setup, outer):
            return
        for call in program.calls:
            _check_bound(call, outer)
            scope = {param: outer[name] for param, name in zip(program.params, call)}
            if not _finishes(run, "body", program.body, scope):
                return
            _check_bound(program.returns, scope)

    with_few_values(attempt, len(program.setup) + len(program.calls) * len(program.body))


def _finishes(run: DryRun, part: str, steps: Iterable[Step], scope: Scope) -> bool:
    for number, step in enumerate(steps, 1):
        try:
            _check_bound(step.operands, scope)
            for name in step.operands:
                if type(scope[name]) is not Tensor:
                    raise BadInput(f"{name!r} is not a tensor")
            result = run.call(step, scope)
            if type(result) is tuple and type(step.result) is str:
                raise BadInput(f"{step.op} returns {len(result)} tensors; name each in an array")
            bind(step, result, scope)
        except BadInput as error:
            raise BadInput(f"{part} step {number}: {error}") from None
        except Unspecified:
            return False
        except REFUSALS:
            if not step.guarded:
                return False
    return True


def _check_bound(names: Iterable[str], scope: Scope) -> None:
    for name in names:
        if name not in scope:
            raise BadInput(f"{name!r} is used, but the step that would bind it raises")
