"""Keywords that torch takes on many ops, and that no rule need declare."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.registry import OPS, Family, Form, Op, method

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}
_ONLY_VALUE = {"device": "cpu", "requires_grad": False, "pin_memory": False}
_SHARED = frozenset(["input", *_NUMPY_NAMES, *_ONLY_VALUE])


def with_shared_keywords(op: Op) -> Callable[..., Any]:
    """The rule, also taking `input=` for its tensor, NumPy's names for `dim` and `keepdim`, and
    where it makes a tensor, the options that say "an ordinary one, on the CPU"."""
    rule = op.rule
    takes_options = op.family is Family.CREATE or op.name.endswith("_like")

    @wraps(rule)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not kwargs or _SHARED.isdisjoint(kwargs):
            return rule(*args, **kwargs)
        if "input" in kwargs and not args and op.family is not Family.CREATE:
            args = (kwargs.pop("input"),)
        for alias, name in _NUMPY_NAMES.items():
            if alias in kwargs and name not in kwargs:
                kwargs[name] = kwargs.pop(alias)
        for name in _ONLY_VALUE if takes_options else ():
            check_option(name, kwargs.pop(name, None))
        return rule(*args, **kwargs)

    return call


def give_methods_shared_keywords() -> None:
    for op in OPS.values():
        if Form.METHOD in op.forms and "dim" in signature(op.rule).parameters:
            method(op.name)(with_shared_keywords(op))


def check_option(name: str, value: Any) -> None:
    if value is not None and value != _ONLY_VALUE[name]:
        raise BadInput(f"the reference models {name}={_ONLY_VALUE[name]!r} only, not {value!r}")
