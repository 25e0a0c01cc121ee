"""One run of a call, forward and backward, on copies of its tensors."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from math import ceil, prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stridecheck.conformance.calls.running.call import Call, why_unvaried
from stridecheck.conformance.calls.running.memory import (
    around,
    filler,
    lay_out,
    lay_out_far,
    saving_through,
    tracked_like,
)
from stridecheck.conformance.calls.running.results import parts, snapshot
from stridecheck.conformance.calls.running.values import incoming
from stridecheck.conformance.calls.running.watch import Watch, allocating_little
from stridecheck.conformance.refusal_words import is_out_of_memory
from stridecheck.conformance.tensors import is_strided, packed, same, widened
from stridecheck.conformance.torch_internals.dynamo import recompiling
from stridecheck.conformance.torch_internals.tensors import version_of
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import INCOMING, SAVED

Layouts = Mapping[str, Arrangement]
Values = Callable[[str, Tensor], Tensor]  # from a tensor's name and its example's values

GUARD = 1024  # cells after a tensor: a block that a kernel forgot to mask
_MOST_ROOM = 8


class Place(NamedTuple):
    aspect: str  # "result", "write", "gradient", "outside" or "fake"
    name: str

    def __str__(self) -> str:
        return f"the gradient of {self.name}" if self.aspect == "gradient" else self.name


@dataclass
class Outcome:
    parts: dict[Place, Any] = field(default_factory=dict)  # as `snapshot` gives them
    error: BaseException | None = None
    inputs: dict[str, Tensor] = field(default_factory=dict)  # the values that it was given
    written: set[str] = field(default_factory=set)
    returned: set[str] = field(default_factory=set)  # the arguments that are results too
    trampled: dict[str, tuple[Tensor, Tensor]] = field(default_factory=dict)  # before and after
    differentiable: list[str] = field(default_factory=list)  # the results that took a gradient
    strides: dict[str, tuple[int, ...]] = field(default_factory=dict)  # of the results
    dtypes: set[torch.dtype] = field(default_factory=set)  # that its ops computed in
    culprits: list[str] = field(default_factory=list)  # PyTorch's ops that had to be put right
    drifters: list[str] = field(default_factory=list)  # likewise, but only for their rounding
    drew: bool = False  # random numbers, for a tensor that was not packed


def room_for(layouts: Layouts) -> float:
    """A wrong kernel may use one tensor's strides for another, so all get as many cells each."""
    spreads = [laid.cells / prod(laid.shape) for laid in layouts.values() if "far" not in laid]
    return min(max(spreads, default=1), _MOST_ROOM)


def cells_for(laid: Arrangement, room: float) -> int:
    return max(laid.cells, ceil(prod(laid.shape) * room)) + GUARD


def lazy_bit(laid: Arrangement) -> str:
    return next((bit for bit in ("conjugate", "negative") if bit in laid), "")


def place(values: Tensor, laid: Arrangement, room: float) -> Tensor:
    _, strides, offset = laid.layout
    if tuple(values.shape) != laid.shape:
        raise NotChecked(Reason.OTHER_SHAPE())
    if "far" not in laid:
        return lay_out(values, strides, offset, cells_for(laid, room), lazy_bit(laid))
    try:
        return lay_out_far(values, strides)
    except (OSError, AttributeError):
        raise NotChecked(Reason.FAR_NO_SPACE()) from None


class _Placed(NamedTuple):
    tensor: Tensor
    laid: Arrangement
    address: int
    version: int


class Run:
    def __init__(
        self,
        call: Call,
        values: Values,
        layouts: Layouts,
        fill: int = 1,
        watch: type[Watch] = Watch,
    ) -> None:
        self._call, self._values, self._layouts = call, values, layouts
        self._room = room_for(layouts)
        self._watch = watch(self._room, fill, any("far" in laid for laid in layouts.values()))
        self._outcome = Outcome()
        self._placed: dict[str, _Placed] = {}
        self._leaves: dict[str, Tensor] = {}  # whose gradients are wanted

    def arguments(self) -> dict[str, Tensor]:
        call = self._call
        passed = {
            name: x.clone()
            for name, x in zip(call.names, call.leaves)
            if name in call.unvaried and type(x) is Tensor
        }
        return passed | {name: self._argument(name, x) for name, x in call.tensors.items()}

    def outcome(self) -> Outcome:
        outcome, watch, arguments = self._outcome, self._watch, self.arguments()
        args, kwargs = self._call.arguments(arguments)
        result = self._attempt(self._forward, args, kwargs)
        if not outcome.error:
            results = dict(parts(result, "result"))
            outcome.parts = {Place("result", name): snapshot(y) for name, y in results.items()}
            outcome.strides = {
                name: y.stride()
                for name, y in results.items()
                if isinstance(y, Tensor) and is_strided(y)
            }
            same_objects = {id(y) for y in results.values()}
            outcome.returned = {name for name, x in arguments.items() if id(x) in same_objects}
            gradients = self._backward(results) if self._call.options.gradients else {}
            for name in self._placed:
                self._look_at(name)
            for name in [n for n in self._call.unvaried if n in arguments]:
                self._look_at_passed(name, arguments[name])
            outcome.parts |= gradients
        if watch.too_far or (watch.far and is_out_of_memory(outcome.error)):
            raise NotChecked(Reason.FAR_FILLED())
        outcome.dtypes, outcome.culprits = watch.dtypes, watch.culprits
        outcome.drifters = watch.drifters
        outcome.drew = watch.drew
        return outcome

    def _forward(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not self._call.lays_out_saved:
            return self._call.run(args, kwargs)
        with saving_through(self._saved, [placed.tensor for placed in self._placed.values()]):
            return self._call.run(args, kwargs)

    def _saved(self, number: int, x: Tensor) -> Tensor:
        name = f"{SAVED}[{number}]"
        self._outcome.inputs[name] = x
        return place(packed(x), self._layouts[name], self._room) if name in self._layouts else x

    def _attempt(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            limit = allocating_little() if self._watch.far else nullcontext()
            with limit, self._call.context(), recompiling(), self._watch:
                return function(*args, **kwargs)
        except NotChecked:
            raise
        except (Exception, SystemExit) as error:
            self._outcome.error = error
            return None

    def _place(self, name: str, example: Tensor) -> Tensor:
        values = self._outcome.inputs[name] = self._values(name, example)
        laid = self._layouts.get(name) or Arrangement(tuple(values.shape))
        x = place(values, laid, self._room)
        self._placed[name] = _Placed(x, laid, x.data_ptr(), version_of(x))
        return x

    def _argument(self, name: str, example: Tensor) -> Tensor:
        x, leaf = tracked_like(example, self._place(name, example))
        self._placed[name] = self._placed[name]._replace(tensor=x, version=version_of(x))
        if leaf.requires_grad:
            self._leaves[name] = leaf
        return x

    def _backward(self, results: Mapping[str, Any]) -> dict[Place, Any]:
        module = self._call.module
        parameters = module.named_parameters("self") if module is not None else ()
        leaves = self._leaves | {name: p for name, p in parameters if p.requires_grad}
        outputs = {
            name: y
            for name, y in results.items()
            if isinstance(y, Tensor) and y.requires_grad and not why_unvaried(y)
        }
        if not leaves or not outputs:
            return {}
        self._outcome.differentiable = list(outputs)
        given = [
            self._place(f"{INCOMING}[{at}]" if len(outputs) > 1 else INCOMING, incoming(y, at))
            for at, y in enumerate(outputs.values())
        ]
        # The graph is kept, since a part of it may be the caller's.
        found = self._attempt(
            torch.autograd.grad,
            list(outputs.values()),
            list(leaves.values()),
            given,
            retain_graph=True,
            allow_unused=True,
        )
        return {Place("gradient", name): snapshot(grad) for name, grad in zip(leaves, found or ())}

    def _look_at(self, name: str) -> None:
        (x, laid, address, version), outcome = self._placed[name], self._outcome
        values, x = outcome.inputs[name], x.detach()
        unchanged = same(x, values)
        outcome.parts[Place("write", name)] = values if unchanged else snapshot(x)
        if not unchanged or version_of(x) != version:
            outcome.written.add(name)
        cells = cells_for(laid, self._room)
        in_place = (tuple(x.shape), x.stride(), x.storage_offset()) == laid.layout
        if "far" not in laid and in_place and x.data_ptr() == address:
            memory, changed = around(x, values, cells)
            if changed.any():
                before = widened(filler(values, cells))
                outcome.trampled[name] = before, torch.where(changed, widened(memory), before)

    def _look_at_passed(self, name: str, x: Tensor) -> None:
        """An empty `out=`, say, holds a result afterwards."""
        example = self._call.leaves[self._call.names.index(name)]
        if not x.is_nested and not x.is_meta and not example.numel() and x.numel():
            self._outcome.parts[Place("write", name)] = snapshot(x)
            self._outcome.written.add(name)
