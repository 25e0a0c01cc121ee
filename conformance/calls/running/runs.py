"""One run of a call, forward and backward, on copies of its tensors."""

from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import ExitStack, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from stridecheck.conformance.calls.devices import fault_on, wait_for
from stridecheck.conformance.calls.running.call import Call, why_unvaried
from stridecheck.conformance.calls.running.gradients import own_rules
from stridecheck.conformance.calls.running.held import held_by
from stridecheck.conformance.calls.running.launches import Launches
from stridecheck.conformance.calls.running.memory import (
    around,
    filler,
    saving_through,
    tiled,
    tracked_like,
)
from stridecheck.conformance.calls.running.outcome import Outcome, Place
from stridecheck.conformance.calls.running.placing import (
    Layouts,
    Supplies,
    fences_for,
    fingerprint,
    place,
    room_for,
)
from stridecheck.conformance.calls.running.results import parts, snapshot, taken
from stridecheck.conformance.calls.running.strays import Probe
from stridecheck.conformance.calls.running.watch import Watch, Watching, allocating_little
from stridecheck.conformance.refusal_words import is_out_of_gpu_memory, is_out_of_memory
from stridecheck.conformance.tensors import as_integers, packed, same
from stridecheck.conformance.torch_internals.tensors import version_of
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import SAVED, SECOND, incoming_names

Values = Callable[[str, Tensor], Tensor]  # from a tensor's name and its example's values


class Tile(NamedTuple):
    """All the memory of these tensors holds what is picked from their values, over and over."""

    names: Collection[str] = ()
    pick: Callable[[Tensor], Tensor] = torch.clone


class How(NamedTuple):
    """What sets a run apart, besides its values and layouts."""

    tile: Tile = Tile()
    probe: Probe = Probe()
    config: int = 0  # of autotuned kernels
    twice: bool = False  # it differentiates twice, and keeps only the second-order gradients
    is_example: bool = False  # nothing is laid out, and no value is repeated to allow for that
    restrided: tuple[str, tuple[int, ...]] = ("", ())  # a tensor, and the strides that it claims


class _Placed(NamedTuple):
    tensor: Tensor
    laid: Arrangement
    address: int
    version: int
    fingerprint: Hashable  # or None


class Run:
    def __init__(
        self,
        call: Call,
        supplies: Supplies,
        values: Values,
        layouts: Layouts,
        watch: Watching,
        how: How,
    ) -> None:
        self._supplies = supplies
        self._call, self._values, self._layouts = call, values, layouts
        self._room, self._how = room_for(layouts), how
        mode = watch(any("far" in laid for laid in layouts.values()))
        self._fences = fences_for(call.devices)(how.probe)
        mode.is_on_cpu = all(x.is_cpu for x in call.tensors.values())
        mode.shields = not (mode.is_on_cpu or call.own_op) and bool(mode.far or how.probe.guard)
        mode.fences, mode.room, mode.most_ops = self._fences, self._room, call.most_watched
        mode.fences_all = how.is_example and call.has_margins and type(mode) is Watch
        launches = Launches(
            how.config, call.options.bounds, [], call.most_accesses, how.probe.poison
        )
        self._outcome = Outcome(mode, launches)
        self._placed: dict[str, _Placed] = {}
        self._leaves = {
            name: way.thing for name, way in call.held.items() if way.thing.requires_grad
        }
        shared = {n: x.detach() for n, x in call.tensors.items() if "shared" in layouts.get(n, ())}
        self._shared = shared and deepcopy(shared)  # which copies each storage once
        self.holders: set[int] = set()  # the objects within which it has changed a tensor

    def outcome(self) -> Outcome:
        call, outcome = self._call, self._outcome
        arguments = {
            n: as_integers(x).clone()
            for n, x in zip(call.names, call.leaves)
            if n in call.unvaried and type(x) is Tensor
        }
        with ExitStack() as undo, outcome.launches:
            undo.callback(self._look_around)
            arguments |= {name: self._argument(name, x, undo) for name, x in call.tensors.items()}
            undo.callback(self._look_within, arguments)
            result = self._attempt(self._forward, *call.arguments(arguments))
            if not outcome.error:
                self._look(dict(parts(result, "result")), arguments)
        if lost := outcome.error and fault_on(call.devices):
            raise lost
        is_full = is_out_of_gpu_memory(outcome.error)
        if outcome.watch.too_far or (
            outcome.watch.far and (is_full or is_out_of_memory(outcome.error))
        ):
            raise NotChecked(Reason.FAR_FILLED())
        if is_full and call.devices:
            raise NotChecked(Reason.NO_GPU_MEMORY())
        return outcome

    def _look(self, results: Mapping[str, Any], arguments: Mapping[str, Tensor]) -> None:
        outcome, same_objects = self._outcome, {id(y) for y in results.values()}
        for name, y in (*results.items(), *arguments.items()):
            if type(y) is Tensor and self._fences.names and self._fences.takes(y):
                self._fences.rename(y, name)
        outcome.parts = {Place("result", name): snapshot(y) for name, y in results.items()}
        outcome.tensors = {name for name, y in results.items() if isinstance(y, Tensor)}
        outcome.returned = {name for name, x in arguments.items() if id(x) in same_objects}
        gradients = self._backward(results) if self._call.options.gradients else {}
        for name in self._placed:
            self._look_at(name)
        for name in [n for n in self._call.unvaried if n in arguments]:
            self._look_at_passed(name, arguments[name])
        outcome.parts |= gradients

    def _look_around(self) -> None:
        strays = [*(self._outcome.launches.strays or ()), *self._fences.close()]
        self._outcome.strays = strays if self._call.options.bounds else []

    def _forward(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not self._call.lays_out_saved:
            return self._call.run(args, kwargs)
        with saving_through(self._saved, [placed.tensor for placed in self._placed.values()]):
            return self._call.run(args, kwargs)

    def _saved(self, number: int, x: Tensor) -> Tensor:
        name = f"{SAVED}[{number}]"
        self._outcome.inputs[name] = x
        if name not in self._layouts:
            return x
        return place(values := packed(x), self._layouts[name], self._room, filler(values))

    def _attempt(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        watch = self._outcome.watch
        try:
            limit = allocating_little() if watch.far and watch.is_on_cpu else nullcontext()
            with limit, self._call.context(), watch.on():
                result = function(*args, **kwargs)
            wait_for(self._call.devices)
            return result
        except NotChecked:
            raise
        except (Exception, SystemExit) as error:
            self._outcome.error = error
            return None

    def _place(self, name: str, example: Tensor) -> Tensor:
        values = self._outcome.inputs[name] = self._values(name, example)
        laid = self._layouts.get(name) or Arrangement.packed(tuple(values.shape))
        tile, has_margins = self._supplies.filler(name, values), self._call.has_margins
        if name in self._how.tile.names:
            tile = self._how.tile.pick(values.flatten())
            values = tiled(tile, values.numel()).view(values.shape)
            tile = tile.roll(laid.layout.offset)
        if name in self._shared:
            x = self._shared[name]
        elif has_margins and self._fences.takes(values):
            fence = partial(self._fences.put_round, name=name, is_blank=True)
            x = place(values, laid, self._room, tile, fence)
        else:
            x = place(values, laid, self._room, tile)
        if has_margins and name not in self._shared:
            self._outcome.launches.own(name, x)
        is_small = "far" not in laid and name not in self._shared
        mark = fingerprint(x) if is_small else None
        self._placed[name] = _Placed(x, laid, x.data_ptr(), version_of(x), mark)
        restrided, strides = self._how.restrided
        return x.as_strided(x.shape, strides).detach() if name == restrided else x

    def _argument(self, name: str, example: Tensor, undo: ExitStack) -> Tensor:
        """One that is held stays the object that its holders know, and is lent other memory."""
        if name in self._call.held:
            undo.callback(setattr, x := example, "data", example.data)
            with torch.inference_mode(example.is_inference()):
                example.data = self._place(name, example)
        else:
            x, leaf = tracked_like(example, self._place(name, example))
            self._leaves |= {name: leaf} if leaf.requires_grad else {}
        if name != self._how.restrided[0]:
            self._placed[name] = self._placed[name]._replace(tensor=x, version=version_of(x))
        return x

    def _backward(self, results: Mapping[str, Any]) -> dict[Place, Any]:
        outputs = {name: y for name, y in results.items() if _takes_a_gradient(y)}
        if outputs and (wanted := self._call.differentiates):
            outputs = {n: outputs.get(n, torch.zeros((), requires_grad=True)) for n in wanted}
        if not self._leaves or not outputs:
            return {}
        self._outcome.differentiable = list(outputs)
        names = incoming_names(len(outputs))
        rules = own_rules(outputs.values()) if self._how.is_example else set()
        self._outcome.has_own_rules = bool(rules)
        found = self._differentiate(dict(zip(names, outputs.values())), self._how.twice)
        if not self._how.twice:
            return {Place("gradient", name): taken(found, name) for name in [*found]}
        outputs = {f"{SECOND}[{name}]": y for name, y in found.items() if _takes_a_gradient(y)}
        self._outcome.has_own_rules = bool(own_rules(outputs.values()) - rules)
        found = self._differentiate(outputs, False) if outputs else {}
        return {Place("second", name): snapshot(grad) for name, grad in found.items()}

    def _differentiate(self, outputs: Mapping[str, Tensor], again: bool) -> dict[str, Any]:
        """`outputs` go by their incoming gradients' names. A part of the graph may be the caller's,
        so it is kept."""
        given = {
            n: self._place(n, self._supplies.incoming(n, y, at))
            for at, (n, y) in enumerate(outputs.items())
        }
        leaves = self._leaves
        self._leaves = leaves | {name: x.requires_grad_() for name, x in given.items() if again}
        each = [[*some.values()] for some in (outputs, leaves, given)]
        options = {"retain_graph": True, "create_graph": again, "allow_unused": True}
        with torch.autograd.set_multithreading_enabled(False):  # as it is on the CPU
            return dict(zip(leaves, self._attempt(torch.autograd.grad, *each, **options) or ()))

    def _look_at(self, name: str) -> None:
        (x, laid, address, version, mark), outcome = self._placed[name], self._outcome
        values, moved, x = outcome.inputs[name], version_of(x) != version, x.detach()
        if not x.untyped_storage().nbytes():  # it has been freed
            return
        is_intact = mark and x.data_ptr() == address and fingerprint(x) == mark
        unchanged = is_intact or same(x, values)
        outcome.parts[Place("write", name)] = values if unchanged else snapshot(x)
        if not unchanged or moved:
            outcome.written.add(name)
        if not unchanged and not moved:
            outcome.unversioned.add(name)
        if is_intact or self._how.probe != Probe() or not self._call.options.bounds:
            return
        in_place = (x.shape, x.stride(), x.storage_offset()) == laid.layout
        has_filler = in_place and x.data_ptr() == address and not {"far", "shared"} & {*laid.names}
        if has_filler and (memory := around(x, self._supplies.filler(name, values))):
            outcome.trampled[name] = memory

    def _look_at_passed(self, name: str, x: Tensor) -> None:
        """An empty `out=`, say, holds a result afterwards."""
        example = self._call.leaves[self._call.names.index(name)]
        if not x.is_nested and not x.is_meta and not example.numel() and x.numel():
            self._outcome.parts[Place("write", name)] = snapshot(x)
            self._outcome.written.add(name)

    def _look_within(self, arguments: Mapping[str, Tensor]) -> None:
        """At the tensors that it has put in place of others, or into a module or an argument. Any
        other may be a cache, which is left to go stale."""
        call, outcome = self._call, self._outcome
        now = held_by(call.fn, {n: arguments.get(n, x) for n, x in zip(call.names, call.leaves)})
        for name, way in now.items():
            before = call.ways.get(name)
            is_new = not before or before.thing is not way.thing
            kept = before or way.root or any(issubclass(type(x), nn.Module) for x in way.holders)
            if kept and (is_new or name in outcome.written or outcome.error):
                self.holders.update(map(id, way.holders))
            if kept and is_new and not outcome.error and not why_unvaried(way.thing):
                outcome.parts[Place("write", name)] = snapshot(way.thing)
                outcome.written.add(name)
                outcome.stored[name] = way.root, way.path
        gone = (way for name, way in call.ways.items() if name not in now)
        self.holders.update(id(x) for way in gone for x in way.holders)


def _takes_a_gradient(y: Any) -> bool:
    return isinstance(y, Tensor) and y.requires_grad and not why_unvaried(y)
