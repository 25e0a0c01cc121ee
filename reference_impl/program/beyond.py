"""How a caller lends what the reference lacks: ops that have no rule, rounding and gradients."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stridecheck.reference_impl.program.data import Step
from stridecheck.reference_impl.program.interpret import Scope
from stridecheck.reference_impl.registry import OPS, Form

Evaluate = Callable[[Step, Scope], Any]  # gives a step's result, in the reference's tensors
# Told whether a program has gradients, it gives what evaluates that program's steps, in order.
Judge = Callable[[bool], Evaluate]


class Beyond(NamedTuple):
    catalog: Callable[[], Mapping[str, tuple[Form, ...]]]  # all that a case may name; slow at first
    judge: Judge


def forms_in(beyond: Beyond | None, op: str) -> tuple[Form, ...]:
    """How a case may write an op. There are none for a name that is not a tensor op."""
    if op in OPS:
        return OPS[op].forms
    return beyond.catalog().get(op, ()) if beyond else ()
