"""The repro script for a call. A subclass says where the call comes from."""

import contextlib
import faulthandler
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import Any, Generic, TypeVar

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from stridecheck.conformance.calls.judging.evidence import Evidence
from stridecheck.conformance.calls.judging.expectation import form
from stridecheck.conformance.calls.judging.fakes import fake_of
from stridecheck.conformance.calls.judging.twins import dull_tensors
from stridecheck.conformance.calls.running import memory
from stridecheck.conformance.calls.running.results import parts, snapshot
from stridecheck.conformance.calls.running.runs import GUARD, cells_for, lazy_bit, room_for
from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.calls.running.values import distinct, incoming
from stridecheck.conformance.calls.state.state import State
from stridecheck.conformance.calls.state.undoing import is_mapped
from stridecheck.conformance.calls.subject import CallDriver
from stridecheck.conformance.calls.writeup.finding import subject_of
from stridecheck.conformance.programs.causes.finding import Finding
from stridecheck.conformance.programs.writeup.script import comment, indented
from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import INCOMING, Trial

_OWN_NAMES = (
    *("spec", "home", "calls", "fn", "args", "kwargs", "leaves", "structure", "placed"),
    *("place", "attempt", "expected", "actual", "state", "error", "layouts"),
    *("recorded", "modes", "patches", "unset"),
)
_SIMPLE = re.compile(r"result(\[\d+\]|\['\w*'\]|\.[A-Za-z]\w*)*", re.ASCII)
D = TypeVar("D", bound=CallDriver)


class CallScript(ABC, Generic[D]):
    copies_adapter = False
    status_if_same = "0"

    def __init__(self, driver: D, finding: Finding) -> None:
        self._driver, self._divergence = driver, finding.divergence
        self._trial: Trial = finding.program
        self._earlier = [trial for trial in finding.ran_before if trial.call == self._trial.call]
        self._evidence: Evidence = finding.divergence.evidence or Evidence()
        call = driver.fetch(self._trial.call)
        assert call is not None
        self._call = call
        self._start = self._call.starting_layouts(self._evidence.starts_packed)
        self._room = room_for(self._start | dict(self._trial.layouts))
        self._standalone = Standalone(
            driver.loaded.adapter if self.copies_adapter else None, _OWN_NAMES
        )
        self._name = next(iter(finding.divergence.names), "")

    def text(self) -> str:
        self._refer(torch)
        self._refer(sys)
        blocks = [
            self._place(),
            self._attempt(),
            chain(self._loading(), self._flattening()),
            self._check(),
        ]
        body = ["\n".join(block) for block in blocks]
        about = f"{self._trial.op}: {subject_of(self._trial, self._divergence)}"
        imports = sorted(set(self._standalone.imports), key=lambda s: (s < "i", s))
        head = [
            "# Found by stridecheck. Exits with status 0 once the layout makes no difference.",
            "#",
            comment(f"{self._divergence.kind} in {about}"),
            *self._preamble(),
            *imports,
        ]
        return "\n\n\n".join(["\n".join(head), *self._standalone.definitions, *body]) + "\n"

    def _refer(self, value: Any) -> str:
        return self._standalone.refer(value, "helper")

    @abstractmethod
    def _loading(self) -> Iterator[str]:
        """The lines that set `fn`, `args` and `kwargs`."""

    def _preamble(self) -> list[str]:
        """What must come before the imports."""
        return []

    def _interpreting(self) -> Iterator[str]:
        """Without Triton's interpreter, the call would not run where it did."""
        if os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes"):
            yield f'{self._refer(os)}.environ.setdefault("TRITON_INTERPRET", "1")'

    def _flattening(self) -> Iterator[str]:
        yield f"leaves, structure = {self._refer(tree_flatten)}((list(args), dict(kwargs or {{}})))"
        yield "placed = {}"
        yield "torch.set_num_threads(1)  # as in the check; with more, wrong writes may race"

    def _contexts(self) -> list[str]:
        """Around the forward and the backward pass."""
        steadying = self._evidence.needs_steadying
        return [f"{self._refer(Steady)}({self._room:.3g})"] if steadying else []

    def _place(self) -> Iterator[str]:
        yield "def place(name, example, layouts):"
        yield '    """A copy of a tensor. It is packed, unless `layouts` has its name."""'
        yield f"    values = {self._refer(memory.packed)}(example)"
        for seed, name in enumerate(dull_tensors(self._call) if self._trial.distinct else ()):
            yield f"    if name == {name!a}:"
            yield f"        values = {self._refer(distinct)}(values, {seed})"
        for name, laid in self._trial.layouts:
            if dims := laid["expanded"]:
                index = ", ".join(":1" if dim in dims else ":" for dim in range(max(dims) + 1))
                yield f"    if name == {name!a}:"
                yield f"        values = values[{index}].expand(values.shape).contiguous()"
        yield "    if name in layouts:"
        yield "        x = layouts[name](values)"
        yield "    else:"
        yield '        strides = torch.empty(values.shape, device="meta").stride()'
        cells = f"int(values.numel() * {self._room:.3g}) + {GUARD}"
        yield f"        x = {self._refer(memory.lay_out)}(values, strides, 0, {cells})"
        yield "    placed[name] = x, values"
        yield "    return x"

    def _attempt(self) -> Iterator[str]:
        yield "def attempt(layouts):"
        yield "    given, inputs = list(leaves), {}"
        for at, name in enumerate(self._call.names):
            yield from indented(self._argument(at, name))
        yield f"    args, kwargs = {self._refer(tree_unflatten)}(given, structure)"
        lines = [*self._forward(), *self._backward()]
        if contexts := self._contexts():
            lines = [f"with {', '.join(contexts)}:", *indented(lines)]
        yield from indented([*lines, f"return {self._observed()}"])

    def _argument(self, at: int, name: str) -> Iterator[str]:
        example, copy = self._call.leaves[at], f"place({name!a}, leaves[{at}], layouts)"
        if name in self._call.repeats:
            yield f"given[{at}] = given[{self._call.names.index(self._call.repeats[name])}]"
        elif is_mapped(example):
            yield f'given[{at}] = leaves[{at}].copy("K")'
        elif name not in self._call.tensors:
            yield from [f"given[{at}] = leaves[{at}].clone()"] * (type(example) is torch.Tensor)
        elif type(example) is not torch.Tensor or vars(example) or not example.is_leaf:
            tracked = f"{self._refer(memory.tracked_like)}(leaves[{at}], {copy})"
            yield f"given[{at}], inputs[{name!a}] = {tracked}"
        elif example.requires_grad:
            yield f"given[{at}] = inputs[{name!a}] = {copy}.requires_grad_()"
        else:
            yield f"given[{at}] = {copy}"

    def _forward(self) -> Iterator[str]:
        if self._divergence.aspect == "fake":
            yield f"fake = {self._refer(fake_of)}(fn, args, kwargs)"
        yield "result = fn(*args, **kwargs)"

    def _backward(self) -> Iterator[str]:
        call, results = self._call, self._evidence.differentiable
        if self._divergence.aspect in ("result", "fake") or results == ():
            return
        if not call.options.gradients:
            return
        if call.module is not None:
            yield 'inputs.update(getattr(fn, "__self__", fn).named_parameters("self"))'
        yield "inputs = {name: x for name, x in inputs.items() if x.requires_grad}"
        gradient = self._refer(incoming)
        if results is None:  # the process died before it could tell
            yield f'outputs = [y for _, y in {self._refer(parts)}(result, "result")]'
            yield "outputs = [y for y in outputs if torch.is_tensor(y) and y.requires_grad]"
        else:
            yield f"outputs = [{', '.join(map(self._part, results))}]"
        yield f'name = "{INCOMING}[{{}}]" if len(outputs) > 1 else "{INCOMING}"'
        each = f"place(name.format(at), {gradient}(y, at), layouts)"
        yield f"flowing = [{each} for at, y in enumerate(outputs)]"
        grad = "torch.autograd.grad(outputs, [*inputs.values()], flowing, True, allow_unused=True)"
        yield f"gradients = dict(zip(inputs, {grad} if outputs and inputs else ()))"

    def _part(self, name: str, whole: str = "result") -> str:
        if _SIMPLE.fullmatch(name) and self._divergence.kind != "shape":
            return whole + name.removeprefix("result")
        return f'dict({self._refer(parts)}({whole}, "result")).get({name!a})'

    def _observed(self) -> str:
        name, aspect = self._name, self._divergence.aspect
        if aspect == "fake" and name:
            return f"{self._part(name)}, {self._part(name, 'fake')}"
        if aspect == "outside":
            return f"placed[{name!a}]"
        if aspect not in ("result", "write", "gradient"):
            return '"no error"'
        if aspect == "write" and name in self._call.unvaried:
            return f"given[{self._call.names.index(name)}]"
        seen = {"write": f"placed[{name!a}][0]", "gradient": f"gradients.get({name!a})"}
        part = seen.get(aspect) or self._part(name)
        if self._evidence.worst is None:
            return f"{self._refer(form)}({self._refer(snapshot)}({part}))"
        plain = aspect != "result" or name in self._evidence.plain_results
        moves = self._evidence.moves_state
        return f"{part}.to_dense()" if plain and not moves else f"{self._refer(snapshot)}({part})"

    def _layouts(self, layouts: dict[str, Arrangement]) -> str:
        items = []
        for name, laid in (self._start | layouts).items():
            _, strides, offset = laid.layout
            if "far" in laid:
                making = f"{self._refer(memory.lay_out_far)}(values, {strides})"
            else:
                where = [strides, offset, cells_for(laid, self._room), lazy_bit(laid)]
                making = f"{self._refer(memory.lay_out)}(values, {repr(where)[1:-1]})"
            items.append(f"{name!a}: lambda values: {making.replace(', ' + repr(''), '')}")
        return f"{{{', '.join(items)}}}"

    def _check(self) -> Iterator[str]:
        kind, aspect = self._divergence[:2]
        restore = ["state.restore()"] * self._evidence.moves_state
        if restore:
            devices = "[x.device for x in leaves if torch.is_tensor(x)]"
            yield f"state = {self._refer(State)}(fn, leaves, {devices}, {self._call.is_a_copy})"
        if aspect == "process":
            yield 'print("expected", "no error", flush=True)'
            yield f"{self._refer(faulthandler)}.enable()"
        if kind == "hang":
            yield f"faulthandler.dump_traceback_later({self._driver.timeout}, exit=True)"
        yield from (f"expected = attempt({self._layouts({})})", *restore)
        for trial in self._earlier:
            yield f"with {self._refer(contextlib)}.suppress(Exception):"
            yield from (f"    attempt({self._layouts(dict(trial.layouts))})", *restore)
        yield f"layouts = {self._layouts(dict(self._trial.layouts))}"
        if kind == "raises":
            yield from ("try:", "    actual = attempt(layouts)", "except Exception as error:")
            yield '    actual = f"{type(error).__name__}: {error}"'
        else:
            yield "actual = attempt(layouts)"
        yield from self._verdict()

    def _verdict(self) -> Iterator[str]:
        aspect, index, same = self._divergence.aspect, self._evidence.worst, "actual == expected"
        if aspect == "fake" and self._name:
            yield "# The op's result, and its fake's. A stride counts where the size is above 1."
            facts = "(y.dtype, [(n, s * (n > 1)) for n, s in zip(y.shape, y.stride())])"
            yield f"expected, actual = ({facts} if torch.is_tensor(y) else y for y in actual)"
        elif aspect == "outside":
            yield "x, values = actual"
            yield "cells = x.untyped_storage().nbytes() // x.element_size()"
            yield f"storage, changed = {self._refer(memory.around)}(x.detach(), values, cells)"
            yield f"expected = {self._refer(memory.filler)}(values, cells)[changed][:8].tolist()"
            yield "actual = storage[changed][:8].tolist()"
        elif index is not None:
            yield from [f'print("at {list(index)}, where it was most wrong")'] * bool(index)
            yield f"expected, actual = expected[{index}].item(), actual[{index}].item()"
            near = f"abs(actual - expected) <= {self._evidence.allowed:.3g}"
            same = f"repr(actual) == repr(expected) or {near}"
        yield from ['print("expected", expected)'] * (aspect != "process")
        yield 'print("actual  ", actual)'
        yield f"sys.exit({self.status_if_same} if {same} else 1)"
