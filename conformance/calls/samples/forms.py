"""A sample in each of its op's forms: the function, in place, and with `out=`."""

from collections.abc import Callable
from typing import Literal, get_args

import torch
from torch import Tensor

from stridecheck.conformance.calls.running.values import incoming
from stridecheck.conformance.calls.samples.spelling import Spelled, Unspellable, spell
from stridecheck.conformance.rounding.tensors import is_inexact
from stridecheck.conformance.tensors import is_strided
from stridecheck.conformance.torch_internals.opinfo import Entry, Sample
from stridecheck.conformance.torch_internals.trees import tree_map_only

Form = Literal["function", "inplace", "out"]
FORMS: tuple[Form, ...] = get_args(Form)


def in_form(entry: Entry, sample: Sample, form: Form) -> Spelled:
    """Only the function keeps its gradients. Raises if the sample has no such form."""
    if form == "function":
        return spell(entry.function, sample)
    sample = Sample(*tree_map_only(Tensor, Tensor.detach, tuple(sample)))
    if form == "inplace":
        return spell(entry.in_place, sample)
    spelled = spell(entry.function, sample)
    result = run(spelled)
    several = isinstance(result, tuple | list)
    results = list(result) if several else [result]
    if not results or not all(isinstance(y, Tensor) and is_strided(y) for y in results):
        raise Unspellable
    return spelled.with_out([_unlike(y, at) for at, y in enumerate(results)], several)


def run(spelled: Spelled) -> Tensor:
    fn: Callable[..., Tensor] = spelled.compiled()
    result = fn(*(x.detach().clone() for x in spelled.tensors.values()))
    if result is NotImplemented:
        raise Unspellable
    return result


def focus_of(spelled: Spelled, form: Form) -> tuple[str, ...]:
    """The tensors that this form writes to. The function has tried the others alone."""
    names = list(spelled.tensors)
    if form == "out":
        return tuple(name for name in names if name.rstrip("0123456789") == "out")
    return tuple(names[:1]) if form == "inplace" else ()


def _unlike(result: Tensor, position: int) -> Tensor:
    """Values for an `out`, among which an element that was not written shows."""
    if is_inexact(result):
        return incoming(result, position)
    return torch.logical_not(result).to(result.dtype).contiguous()
