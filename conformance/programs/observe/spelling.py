"""Rewrite a step as one target takes it."""

import inspect
from collections.abc import Container
from functools import cache
from typing import Any

from stridecheck.conformance.targets.target import Target
from stridecheck.reference_impl.program import Const, Step
from stridecheck.reference_impl.program.trace import run_steps
from stridecheck.reference_impl.registry import OPS, Family, Form, family_of


def creates(step: Step) -> bool:
    return family_of(step.op) is Family.CREATE and not step.operands


def spell(step: Step, target: Target, constants: Container[str]) -> Step:
    how = target.ops.get(step.op)
    if how is None:
        return step
    step = _by_position(step) if step.op in OPS else step
    if target.only_listed_ops and creates(step):
        step = _with_dtype(step, constants)
    if callable(how):
        return step
    if how == step.op and step.form in (Form.ATTRIBUTE, Form.OPERATOR):
        return step
    in_library = hasattr(target.library, how.partition(".")[0])
    return step._replace(op=how, form=Form.FUNCTION if in_library else Form.METHOD)


@cache
def _signature(op: str) -> inspect.Signature:
    return inspect.signature(OPS[op].rule)


def _by_position(step: Step) -> Step:
    """One spelling of a call, so that an adapter need not know all of torch's."""
    if step.form is Form.METHOD and (at := OPS[step.op].receiver):
        receiver, *others = step.args
        step = step._replace(form=Form.FUNCTION, args=(*others[:at], receiver, *others[at:]))
    signature = _signature(step.op)
    try:
        bound = signature.bind(*step.args, **dict(step.kwargs))
    except TypeError:
        return step
    given, args = bound.arguments, list[Any]()
    names, parameters = signature.parameters, list(signature.parameters.values())
    for at, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_POSITIONAL:
            # Sizes come one by one, as a sequence, or by the keyword that follows in the rule.
            rest = given.pop(parameter.name, ())
            if not rest and parameters[at + 1].name in given:
                rest = (given.pop(parameters[at + 1].name),)
            args += [rest] if rest and all(type(item) is int for item in rest) else rest
        elif parameter.kind > parameter.VAR_POSITIONAL:
            break
        elif parameter.name in given:
            args.append(given.pop(parameter.name))
        elif isinstance(parameter.default, int) and any(
            later.name in given and later.kind is parameter.kind for later in parameters[at:]
        ):
            args.append(parameter.default)
        else:
            break
    named = tuple(pair for pair in step.kwargs if pair[0] in given or pair[0] not in names)
    return step._replace(args=tuple(args), kwargs=named)


def _with_dtype(step: Step, constants: Container[str]) -> Step:
    """Name the dtype that torch would choose, since another library has defaults of its own."""
    made = run_steps([step._replace(result="x")]).get("x")
    if made is None or made.dtype.name not in constants:
        return step
    return step._replace(
        kwargs=tuple({**dict(step.kwargs), "dtype": Const(made.dtype.name)}.items())
    )
