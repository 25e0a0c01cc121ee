"""Answer a question about one step.

It runs in two worlds. In the first it runs as it is, which gives errors, layouts and sharing. In
the second, tensors lie as in the first, but get the values that the step gives on packed copies.
"""

import re
import warnings
from contextlib import suppress
from functools import lru_cache, partial
from itertools import count
from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.programs.oracles.messages import Answer, Placed, Question
from stridecheck.conformance.programs.oracles.on_torch.packed import (
    Packed,
    nudged_outputs,
    on_copies,
    packed,
)
from stridecheck.conformance.programs.oracles.on_torch.world import (
    World,
    contents,
    over,
)
from stridecheck.conformance.rounding.drift import add_drift
from stridecheck.conformance.rounding.nudges import nudge_in_place
from stridecheck.conformance.targets import observers
from stridecheck.conformance.tensors import whole_layout
from stridecheck.conformance.torch_internals.tensors import is_view, version_of
from stridecheck.conformance.torch_internals.trees import tensors_in, tree_map_only
from stridecheck.reference_impl import limits
from stridecheck.reference_impl.constants import CONSTANTS
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.errors import REFUSALS, BadInput
from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.layout.overlap import may_repeat
from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.program.interpret import Interpreter
from stridecheck.reference_impl.registry import BACKWARD, Family, Form, family_of, reads_storage

_TORCH = Interpreter(torch, {name: getattr(torch, name) for name in CONSTANTS})
_NUMBERS = count(-1, -1)  # the asker's are not negative
_PLAIN = (bool, int, float, complex, type(None))
_MISFIT = re.compile(
    r"Overloaded torch operator|aten::\S+\(\) |\S+\(\):? (missing|received|got|takes|argument)"
)
_TOO_LARGE = re.compile("can't allocate memory|bad_alloc|size calculation overflowed")


def answer(question: Question) -> Answer:
    """The caller's random state stays as it was."""
    if ("requires_grad", True) in question.step.kwargs:
        raise BadInput("write requires_grad=True as a step of its own, requires_grad_")
    state = torch.get_rng_state()
    try:
        with warnings.catch_warnings(action="ignore"), torch.enable_grad():
            worlds = _worlds_of(question.graph) if question.graph else (World(), World())
            found = _Step(question, *worlds).answer()
        return found._replace(drew=not torch.equal(state, torch.get_rng_state()))
    finally:
        torch.set_rng_state(state)


@lru_cache(maxsize=8)
def _worlds_of(graph: int) -> tuple[World, World]:
    return World(), World()


class _Step:
    def __init__(self, question: Question, first: World, second: World) -> None:
        self._question = question
        self._step = question.step
        self._call = partial(_TORCH.call, question.step)
        self._first, self._second = first, second
        self._real, self._scope = first.scope(question), second.scope(question)

    def answer(self) -> Answer:
        if self._question.only_packed:
            self._real = {name: packed(x) for name, x in self._real.items()}
        for scope in (self._real, self._scope):
            scope |= {name: packed(scope[name]) for name in _incoming_gradients(self._step)}
        before = {name: _state(x) for name, x in self._real.items() if isinstance(x, Tensor)}
        try:
            real = self._call(self._real)
        except Exception as error:
            return Answer(error=_refusal(self._step, error))
        for item in real if isinstance(real, tuple | list) else [real]:
            _check_comparable(self._step, item)
        changed = {name for name, old in before.items() if _state(self._real[name]) != old}
        if self._step.op in BACKWARD:
            real, result, written = self._backward(real)
        elif twin := self._twin(real, changed):
            result, written = self._laid_like(real, twin)
        else:
            result = self._call(self._scope)
            writes = family_of(self._step.op) is not Family.RESTRIDE
            written = [self._scope[n] for n in self._step.destinations if writes and n in changed]
        return self._told(real, result, written)

    def _backward(self, real: Any) -> tuple[Any, Any, list[Tensor]]:
        """A result may be an incoming gradient, or expanded, so each is copied."""
        versions = [(x, version_of(x)) for x in self._second.tensors.values()]
        result = self._call(self._scope)
        real = tree_map_only(Tensor, torch.clone, real)
        values = iter(tensors_in(result))
        result = tree_map_only(Tensor, lambda like: _holding(next(values), like), real)
        return real, result, [x for x, version in versions if version_of(x) != version]

    def _twin(self, real: Any, changed: set[str]) -> Packed | None:
        """None for a step that is about where its operands lie, or that makes no elements."""
        step, made = self._step, tensors_in(real)
        storages = [x.untyped_storage() for x in tensors_in(self._real)]
        views = any(x.untyped_storage() in storages for x in made)
        restrides = family_of(step.op) is Family.RESTRIDE or reads_storage(step.op)
        makes_elements = changed or (made and not views)
        if restrides or step.form is Form.ATTRIBUTE or not (storages and makes_elements):
            return None
        with suppress(*REFUSALS):
            twin = on_copies(self._call, self._scope)
            if len(tensors_in(twin.result)) == len(made):
                return twin
        return None

    def _laid_like(self, real: Any, twin: Packed) -> tuple[Any, list[Tensor]]:
        outputs = twin.outputs
        if nudge := self._question.nudge:
            outputs = nudged_outputs(self._step, self._call, self._scope, twin, nudge)
        if nudge > 0:  # the opposite nudge goes without, so that a drift never cancels one
            reals = [*tensors_in(real), *(self._real[name] for name in twin.written)]
            elements = max(x.numel() for x in tensors_in(self._real))
            for nudged, plain, as_it_lies in zip(outputs, twin.outputs, reals):
                add_drift(nudged, plain, as_it_lies, elements)
        values = iter(outputs)
        ours = {id(self._real[name]): x for name, x in self._scope.items()}

        def laid(like: Tensor) -> Any:
            value = next(values)
            return ours[id(like)] if id(like) in ours else _holding(value, like)

        result = tree_map_only(Tensor, laid, real)
        with torch.set_grad_enabled(not self._step.no_grad):
            for name, value in zip(twin.written, values):
                x, like = self._scope[name], self._real[name]
                if x.shape != like.shape:  # an `out` that was resized
                    x.resize_(like.shape).as_strided_(like.shape, like.stride())
                if (
                    not may_repeat(whole_layout(x)) or 0 not in x.stride()
                ):  # the asker sees to the rest
                    x.copy_(value)
        return result, [self._scope[name] for name in twin.written]

    def _told(self, real: Any, result: Any, written: list[Tensor]) -> Answer:
        known = list(self._second.storages.values())
        made = [x for x in tensors_in(result) if x.untyped_storage() not in known]
        for x in (*made, *written) if self._question.nudge else ():
            with suppress(RuntimeError):  # its elements may overlap
                nudge_in_place(x, self._question.nudge)
        names = [name for name, x in self._scope.items() if isinstance(x, Tensor)]
        names = [] if self._step.op in BACKWARD else names  # it moves none, and some are copies
        operands = tuple(self._placed(self._scope[name], self._real[name]) for name in names)
        told = self._value(result, real)
        storages = [x.untyped_storage() for x in (*made, *written)]
        storages += [self._scope[name].untyped_storage() for name in self._step.destinations]
        memory = {n: contents(s) for n, s in self._second.storages.items() if s in storages}
        return Answer(told, None, operands, tuple(self._placed(x, x) for x in written), memory)

    def _value(self, result: Any, real: Any) -> Any:
        if isinstance(result, tuple | list):
            return tuple(map(self._value, result, real))
        return self._placed(result, real) if isinstance(result, Tensor) else result

    def _placed(self, x: Tensor, real: Tensor) -> Placed:
        first, second = self._first, self._second
        number = _number(x, second.tensors, real, first.tensors)
        storage = _number(
            x.untyped_storage(), second.storages, real.untyped_storage(), first.storages
        )
        dtype, bits = observers.dtype(x), observers.bits(x)
        return Placed(number, storage, whole_layout(x), dtype, bits, is_view(real))


def _incoming_gradients(step: Step) -> list[str]:
    if step.op not in BACKWARD:
        return []
    at = 2 if step.op == "autograd.grad" else 1
    named = tuple(pair for pair in step.kwargs if pair[0].startswith("grad"))
    given = step._replace(args=step.args[at : at + 1], kwargs=named).operands
    return [name for name in given if step.operands.count(name) == 1]


def _number(one: Any, among: dict[int, Any], real: Any, reals: dict[int, Any]) -> int:
    """Something new is entered in both worlds."""
    number = next((number for number, other in among.items() if other is one), None)
    if number is None:
        number = next(_NUMBERS)
        among[number], reals[number] = one, real
    return number


def _holding(values: Tensor, like: Tensor) -> Tensor:
    """A tensor that lies as `like` does, in a storage of its own."""
    storage = like.untyped_storage().clone()  # type: ignore[no-untyped-call]
    x = over(storage, whole_layout(like), observers.dtype(like), observers.bits(like))
    if may_repeat(whole_layout(x)):
        return x
    return x.copy_(values) if values.shape == like.shape else packed(values)


def _state(x: Tensor) -> tuple[int, Layout]:
    return version_of(x), whole_layout(x)


def _refusal(step: Step, error: Exception) -> Exception:
    """The error in a class that needs no torch. One that is no refusal is the case's mistake."""
    text = str(error).strip()
    if isinstance(error, MemoryError) or _TOO_LARGE.search(text):
        raise BadInput(f"{step.op} makes a tensor past the limit of {limits.MAX_ELEMENTS:,}")
    kind = next(
        (kind for kind in (NotImplementedError, *REFUSALS) if isinstance(error, kind)), None
    )
    if kind is None or _MISFIT.match(text):
        raise BadInput(f"these arguments do not fit {step.op}: {text.partition(chr(10))[0][:200]}")
    return (NotImplementedError if '" not implemented for' in text else kind)(text)


def _check_comparable(step: Step, result: Any) -> None:
    if isinstance(result, Tensor):
        if result.layout != torch.strided or result.is_nested or result.device.type != "cpu":
            raise BadInput(f"{step.op} gives a tensor that is not a dense one on the CPU")
        if observers.dtype(result) not in DTYPES:
            raise BadInput(f"{step.op} gives the dtype {result.dtype}, which cannot be compared")
        if whole_layout(result).extent * result.element_size() > result.untyped_storage().nbytes():
            raise BadInput(f"{step.op} gives a tensor that reaches outside its storage")
        limits.check_elements(result.numel())
        limits.check_elements(result.untyped_storage().nbytes() // result.element_size())
    elif not isinstance(result, _PLAIN):
        raise BadInput(f"{step.op} gives a {type(result).__name__}, which cannot be compared")
