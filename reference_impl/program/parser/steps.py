"""From a call as it is written to the steps that stand for it."""

from collections.abc import Callable, Iterable
from typing import Any

from stridecheck.reference_impl.program.beyond import forms_in
from stridecheck.reference_impl.program.parser import autograd
from stridecheck.reference_impl.program.parser.random_values import RandomValues
from stridecheck.reference_impl.program.parser.surroundings import Surroundings
from stridecheck.reference_impl.program.parser.tape import Tape
from stridecheck.reference_impl.program.parser.values import (
    Dotted,
    Unknown,
    Var,
    compute,
    plain,
)
from stridecheck.reference_impl.registry import BACKWARD, OPS, Form
from stridecheck.reference_impl.strided import Tensor
from stridecheck.reference_impl.text import unknown

_MODELLED = "`stridecheck ops` lists those modelled"
_DEFAULTS = {"requires_grad": False, "pin_memory": False, "layout": Dotted("torch.strided")}


class Steps:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.random_values = RandomValues(tape)
        self.surroundings = Surroundings(tape)
        self.autograd = autograd.Autograd(tape)

    def _step(
        self, op: str, form: Form, args: list[Any], kwargs: dict[str, Any], unpack: int | None
    ) -> Any:
        if "input" in kwargs and not args and op in OPS:
            args = [kwargs.pop("input")]
        result = self._made(lambda: self._tape.add(op, form, args, kwargs, unpack), kwargs)
        if op in BACKWARD and op != "autograd.grad":
            if type(result) is Var:
                self._tape.drop_last_result()
                self.autograd.went_backward()
            return None
        if op not in OPS and "empty" not in op and not self._tape.sketching:
            self._settle(op, result)
        return result

    def _made(self, make: Callable[[], Any], kwargs: dict[str, Any]) -> Any:
        """`make` is to use `kwargs`, less those that only say where and how a tensor is made."""
        is_leaf = self._without_defaults(kwargs).pop("requires_grad", False)
        result = make()
        return self.autograd.make_leaf(result) if is_leaf else result

    def _settle(self, op: str, x: Any) -> None:
        """No oracle can say what a random op draws, so later steps are given fixed values."""
        if type(x) is Var and type(x.value) is Tensor and set(x.value.elements()) == {None}:
            self._tape.note(f"the values that {op} draws are not compared")
            if x.value.dtype.is_floating_point and not self._tape.leaves_of_autograd:
                self.random_values.fill(x, centred="normal" in op)

    def fold(self, function: Callable[..., Any], *args: Any) -> Any:
        """Compute with plain values now, so that the program holds only the answer."""
        args = tuple(map(plain, args))
        for leaf in self._tape.leaves(args):
            if type(leaf) is Unknown:
                return self._tape.without(leaf)
        return compute(function, *args)

    def _without_defaults(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        if (device := kwargs.pop("device", None)) is not None:
            self.surroundings.device(device)
        kwargs.pop("generator", None)
        for key, default in _DEFAULTS.items():
            if kwargs.get(key) == default:
                del kwargs[key]
        return kwargs

    def _lacking(self, name: str, form: Form, others: Iterable[str]) -> Unknown:
        beyond = self._tape.beyond
        if forms := forms_in(beyond, name):
            return Unknown(f"{name} has no {form} form, only: {', '.join(forms)}")
        known = [*OPS, *self._tape.extra_rules, *others]
        if beyond:
            known += beyond.catalog()
        hint = "a case can call only tensor ops" if beyond else _MODELLED
        return Unknown(f"{unknown('op', name, known)} ({hint})")
