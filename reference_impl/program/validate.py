"""What makes a program well formed. One that passes prints as Python that does what it says."""

import inspect
import keyword
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.limits import MAX_INTEGER_BITS, MAX_STEPS
from stridecheck.reference_impl.program.beyond import Beyond, forms_in
from stridecheck.reference_impl.program.data import Const, Program, Ref, Step
from stridecheck.reference_impl.program.printer import RESERVED
from stridecheck.reference_impl.registry import OPERATORS, OPS, Family, Form
from stridecheck.reference_impl.text import brief, unknown


def is_identifier(name: Any) -> bool:
    return (
        type(name) is str
        and name.isascii()
        and name.isidentifier()
        and not name.startswith("__")
        and not keyword.iskeyword(name)
    )


def is_variable(name: Any) -> bool:
    return is_identifier(name) and name not in RESERVED


def is_statement(step: Step) -> bool:
    """Whether the step is spelt as an assignment, such as `x += 1`, and so has no result."""
    return step.form is Form.OPERATOR and OPS[step.op].family is Family.WRITE


def check_step_count(count: int) -> None:
    if count > MAX_STEPS:
        raise BadInput(f"more steps than the limit of {MAX_STEPS:,}")


def check_integer(value: int) -> None:
    if value.bit_length() > MAX_INTEGER_BITS:
        raise BadInput(f"an integer is past the limit of {MAX_INTEGER_BITS} bits")


def check_program(program: Program, beyond: Beyond | None = None) -> None:
    """Setup and body are separate scopes. In each, a name is bound once, before it is used."""
    if not program.calls:
        raise BadInput("calls: the body is never called")
    check_step_count(len(program.setup) + len(program.calls) * max(len(program.body), 1))
    outer = _check_scope("setup", (), program.setup, beyond)
    _check_scope("body", program.params, program.body, beyond)
    _check_afterwards(program)
    for call in program.calls:
        _check_bound("calls: ", call, outer)
        if len(call) != len(program.params):
            raise BadInput(f"calls: {len(call)} inputs for {len(program.params)} params")


def _check_afterwards(program: Program) -> None:
    inside = program.inside
    if any(step.after for step in program.setup) or program.body[: len(inside)] != inside:
        raise BadInput("a step that comes after the function must be at the end of the body")
    made = {name for step in inside for name in step.results}
    _check_bound("returns: ", program.returns, made.union(program.params))
    hidden = made.difference(program.returns)
    for step in program.body[len(inside) :]:
        for name in hidden.intersection(step.operands):
            raise BadInput(f"{name!r} is used after the function, which does not return it")


def _check_scope(
    part: str, params: Iterable[str], steps: Iterable[Step], beyond: Beyond | None
) -> set[str]:
    bound: set[str] = set()
    _bind("params: ", params, bound)
    for number, step in enumerate(steps, 1):
        try:
            check_step(step, beyond)
            _check_bound("", step.operands, bound)
            _bind("", step.results, bound)
        except BadInput as error:
            raise BadInput(f"{part} step {number}: {error}") from None
    return bound


def _bind(where: str, names: Iterable[str], bound: set[str]) -> None:
    for name in names:
        if not is_variable(name):
            raise BadInput(f"{where}{brief(name)} cannot be the name of a variable")
        if name in bound:
            raise BadInput(f"{where}{name!r} is bound twice")
        bound.add(name)


def _check_bound(where: str, names: Iterable[str], bound: set[str]) -> None:
    for name in names:
        if name not in bound:
            raise BadInput(f"{where}{brief(name)} is used before it is bound")


def check_step(step: Step, beyond: Beyond | None = None) -> None:
    if not (forms := forms_in(beyond, step.op)):
        raise unknown("op", step.op, [*OPS, *(beyond.catalog() if beyond else ())])
    if step.form not in forms:
        raise BadInput(f"{step.op} has no {step.form} form, only: {', '.join(forms)}")
    _check_operands(step)
    for key, _ in step.kwargs:
        if not is_identifier(key):
            raise BadInput(f"{brief(key)} cannot be the name of a keyword argument")
    _check_values([*step.args, *dict(step.kwargs).values()])


def strange_keyword(step: Step) -> BadInput | None:
    """The complaint about one that the rule lacks. PyTorch may take it, so it is no refusal."""
    known = _keywords(OPS[step.op].rule) if step.kwargs and step.op in OPS else None
    for key, _ in step.kwargs:
        if known is not None and key not in known:
            return unknown(f"keyword of {step.op}:", key, known)
    return None


@cache
def _keywords(rule: Callable[..., Any]) -> list[str] | None:
    parameters = inspect.signature(rule).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def _check_operands(step: Step) -> None:
    if step.form is Form.FUNCTION:
        return
    receivers = step.args[:1]
    if step.form is not Form.METHOD:
        count = OPERATORS[step.op].template.count("{}") if step.form is Form.OPERATOR else 1
        if len(step.args) != count or step.kwargs:
            raise BadInput(f"the {step.form} {step.op} takes {count} operands and no keywords")
        if is_statement(step):
            if step.result is not None:
                raise BadInput(f"the operator {step.op} has no result to name")
        elif step.op != "getitem":
            receivers = step.args
    if Ref not in map(type, receivers):
        raise BadInput(f"the {step.form} {step.op} needs a variable to act on")


def _check_values(values: Iterable[Any]) -> None:
    for value in values:
        kind = type(value)
        if kind is int:
            check_integer(value)
        elif kind is tuple or kind is list:
            _check_values(value)
        elif kind is Const and value.name not in CONSTANTS:
            raise unknown("dtype or memory format", value.name, CONSTANTS)
        elif kind is slice:
            bounds = (value.start, value.stop, value.step)
            if not all(bound is None or isinstance(bound, int | float) for bound in bounds):
                raise BadInput("the bounds of a slice must be numbers or None")
            _check_values(bounds)
