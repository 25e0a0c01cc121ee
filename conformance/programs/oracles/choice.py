"""Which oracle says what should happen. The rest of the engine sees only the trace."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from stridecheck.conformance.programs.oracles.channel import ask
from stridecheck.conformance.programs.oracles.eager import Mirror, require_known
from stridecheck.reference_impl.errors import REFUSALS, Unspecified, Why
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.beyond import Beyond
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.program.trace import REFERENCE, Traced, record
from stridecheck.reference_impl.program.validate import strange_keyword
from stridecheck.reference_impl.registry import OPS, Form
from stridecheck.reference_impl.strided import Tensor

_SLOW_FROM = 8192  # elements
_ARITHMETIC = frozenset(
    (
        *("add", "sub", "mul", "neg", "abs", "eq", "ne", "lt", "le", "gt", "ge", "where", "sum"),
        *("add_", "sub_", "mul_", "abs_", "clamp_"),
    )
)


class Oracles:
    """Evaluates the steps of one program: by the reference where it can say, and else by eager."""

    def __init__(self, gradients: bool = False, nudge: int = 0, quick: bool = False) -> None:
        """If `quick`, eager does the arithmetic of large tensors, as the reference is slow."""
        self._quick = quick
        self.exact = True  # so far, the reference has given every result
        self._nudge = nudge
        self._graph = Mirror(nudge, lasting=True) if gradients else None

    def __call__(self, step: Step, scope: Scope) -> Any:
        if self._graph is None and _has_a_rule(step):
            if self._quick and _is_slow(step, scope):
                with suppress(*REFUSALS, Unspecified):  # of these the reference knows more
                    return self._with_eager(step, scope)
            with self._or_eager(step, scope):
                return REFERENCE.call(step, scope)
        return self._with_eager(step, scope)

    def _with_eager(self, step: Step, scope: Scope) -> Any:
        mirror, answer = self._graph or Mirror(self._nudge), None
        if self._graph and _has_a_rule(step):  # eager adds it to the graph, or refuses it
            answer = mirror.ask(step, scope)
            with self._or_eager(step, scope):
                mirror.pair(answer, result := REFERENCE.call(step, scope))
                return result
        require_known(step, scope)
        self.exact = False
        return mirror.adopt(step, scope, answer or mirror.ask(step, scope))

    @contextmanager
    def _or_eager(self, step: Step, scope: Scope) -> Iterator[None]:
        """Eager can say how a result rounds, and what comes of a NaN that it made itself. It must
        get an `out` as it was given, though the reference has resized it by then."""
        outs = [scope[name] for name in step.destinations] if step.writes_to_out else ()
        given = [(x, x.layout) for x in outs if type(x) is Tensor]
        try:
            yield
        except Unspecified as unspecified:
            nan = unspecified.why is Why.UNKNOWN_VALUE and not self.exact
            if unspecified.why is not Why.INEXACT and not nan:
                raise
            for x, layout in given:
                x.layout = layout


def _is_slow(step: Step, scope: Scope) -> bool:
    """Conversions are left out, as only the reference knows which of them are defined."""
    if step.op not in _ARITHMETIC or {"out", "dtype"} & dict(step.kwargs).keys():
        return False
    return any(scope[name].numel() > _SLOW_FROM for name in step.operands)


def _has_a_rule(step: Step) -> bool:
    return step.op in OPS and not (step.kwargs and strange_keyword(step))


def expect(program: Program, stepwise: bool, nudge: int = 0, thorough: bool = True) -> Traced:
    """What a target should show after each step, or else only at the end of each call."""
    oracles = Oracles(program.has_gradients, nudge)
    trace = record(program, stepwise, oracles, thorough)
    trace.exact = oracles.exact
    return Traced(program, trace)


def evaluate(step: Step, scope: Scope) -> Any:
    """One step by itself, which is not enough for a gradient."""
    return Oracles()(step, scope)


@cache
def _catalog() -> Mapping[str, tuple[Form, ...]]:
    ops: Mapping[str, tuple[Form, ...]] = ask("tensor_ops")
    return ops


EAGER = Beyond(_catalog, Oracles)
