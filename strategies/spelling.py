"""Choose how a call is written: as a method, function or operator, and with which keywords."""

import inspect
from functools import cache

from reference_impl.program import Step
from reference_impl.registry import OPERATORS, OPS, Form
from reference_impl.strided import Tensor
from strategies.arguments.table import Call
from strategies.draft import Abandon, Draft


def spell(draft: Draft, op: str, call: Call) -> Step:
    args, kwargs, forms = call
    lacking = draft.vocabulary.lacking
    usable = [
        form
        for form in forms or OPS[op].forms
        if _fits(op, form, call) and not (lacking and (op, form) in lacking)
    ]
    if not usable:
        raise Abandon
    form = draft.pick(usable) if len(usable) > 1 and draft.one_in(2) else usable[0]
    if len(args) > 1 and form is not Form.OPERATOR and draft.one_in(8):
        names = keywords(op)[: len(args)]
        keep = draft.between(1, len(args) - 1)
        if len(names) == len(args) and all(names[keep:]):
            args, kwargs = args[:keep], dict(zip(names[keep:], args[keep:])) | kwargs
    return draft.step(op, form, args, kwargs)


def _fits(op: str, form: Form, call: Call) -> bool:
    if form is Form.FUNCTION:
        return True
    if form is Form.OPERATOR:
        return not call.kwargs and len(call.args) == OPERATORS[op].template.count("{}")
    return bool(call.args) and type(call.args[0]) is Tensor and "out" not in call.kwargs


@cache
def keywords(op: str) -> tuple[str, ...]:
    """The keyword of each positional parameter of a rule, or "" where it has none."""
    return tuple(
        parameter.name if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        for parameter in inspect.signature(OPS[op].rule).parameters.values()
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    )
