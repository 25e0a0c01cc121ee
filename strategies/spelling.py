"""Choose how a call is written: as a method, function or operator, and with which keywords."""

import inspect
from functools import cache, lru_cache

from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.registry import OPERATORS, OPS, Form, forms_of
from stridecheck.reference_impl.strided import Tensor
from stridecheck.strategies.arguments.table import Call
from stridecheck.strategies.draft import Abandon, Draft


def spell(draft: Draft, op: str, call: Call) -> Step:
    args, kwargs, forms = call
    if op not in OPS:
        forms = forms_of(op)[:1]
    on_tensor = bool(args) and type(args[0]) is Tensor and "out" not in kwargs
    usable = _usable(op, forms, on_tensor, None if kwargs else len(args), draft.vocabulary.lacking)
    if not usable:
        raise Abandon
    form = draft.pick(usable) if len(usable) > 1 and draft.one_in(2) else usable[0]
    if op in OPS and len(args) > 1 and form is not Form.OPERATOR and draft.one_in(8):
        names = keywords(op)[: len(args)]
        keep = draft.between(1, len(args) - 1)
        if len(names) == len(args) and all(names[keep:]):
            args, kwargs = args[:keep], dict(zip(names[keep:], args[keep:])) | kwargs
    return draft.step(op, form, args, kwargs)


@lru_cache(maxsize=4096)
def _usable(
    op: str,
    forms: tuple[Form, ...] | None,
    on_tensor: bool,
    positional: int | None,
    lacking: frozenset[tuple[str, Form]],
) -> tuple[Form, ...]:
    """The forms that fit a call. `positional` counts its arguments, if none is a keyword."""

    def fits(form: Form) -> bool:
        if form is Form.OPERATOR:
            return positional == OPERATORS[op].template.count("{}")
        return form is Form.FUNCTION or on_tensor

    return tuple(f for f in forms or OPS[op].forms if fits(f) and (op, f) not in lacking)


@cache
def keywords(op: str) -> tuple[str, ...]:
    """The keyword of each positional parameter of a rule, or "" where it has none."""
    return tuple(
        parameter.name if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        for parameter in inspect.signature(OPS[op].rule).parameters.values()
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    )
