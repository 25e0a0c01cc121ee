"""The repro script for a call: the layout, the two calls, and one comparison."""

import contextlib
import copy
import faulthandler
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from keyword import iskeyword
from types import ModuleType
from typing import Any

import torch

from stridecheck.conformance.calls.judging.evidence import Evidence
from stridecheck.conformance.calls.judging.reference import counterparts, reference_of
from stridecheck.conformance.calls.judging.variants import CHANGES
from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.fakes import Faking
from stridecheck.conformance.calls.running.family import made_at
from stridecheck.conformance.calls.running.fences import Fencing
from stridecheck.conformance.calls.running.held import ROOT
from stridecheck.conformance.calls.running.huge import growth_of, wrong_ends
from stridecheck.conformance.calls.running.launches import Launches
from stridecheck.conformance.calls.running.memory import repeated, tracked_like, unlike
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.placing import (
    cells_for,
    far_for,
    fences_for,
    lazy_bit,
    room_for,
)
from stridecheck.conformance.calls.running.results import parts
from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.calls.running.strays import Probe
from stridecheck.conformance.calls.running.values import incoming, seed_everything
from stridecheck.conformance.calls.state.undoing import is_mapped
from stridecheck.conformance.calls.subject import CallSubject
from stridecheck.conformance.calls.triton.on_cpu import is_interpreting, is_on
from stridecheck.conformance.calls.writeup.finding import subject_of, write_up_call
from stridecheck.conformance.harness.findings import Finding
from stridecheck.conformance.scripts.checkout import CAN_RUN, CANNOT_RUN, Checkout
from stridecheck.conformance.scripts.source import checkout_of, comment, indented
from stridecheck.conformance.scripts.standalone import Standalone
from stridecheck.conformance.tensors import as_integers, packed
from stridecheck.conformance.torch_internals.tensors import version_of
from stridecheck.conformance.torch_internals.trees import (
    tree_leaves,
    tree_structure,
    tree_unflatten,
)
from stridecheck.reports import record
from stridecheck.strategies.calls.arrangement import Arrangement
from stridecheck.strategies.calls.trial import (
    BOUNDS,
    HUGE,
    INCOMING,
    REFERENCE,
    SAVED,
    SECOND,
    Trial,
    incoming_names,
)
from stridecheck.strategies.calls.words import once

_OWN_NAMES = (
    *("spec", "home", "calls", "fn", "args", "kwargs", "recorded", "modes", "patches", "unset"),
    *("call", "laid_out", "memory", "around", "before", "saved", "number", "result", "fake"),
    *("inputs", "outputs", "second", "incoming_grads", "gradients", "expected", "actual"),
    *("options", "growth", "wrong", "fences", "launches", "stridecheck", "Launches"),
    *("root",),
)
_SIMPLE = re.compile(r"result(\[\d+\]|\['\w*'\]|\.[A-Za-z]\w*)*", re.ASCII)
_PACKED = ".detach().clone(memory_format=torch.contiguous_format)"


class CallScript(ABC):
    """A subclass says where the call comes from."""

    def __init__(
        self, subject: CallSubject, finding: Finding[Trial], adapter: ModuleType | None = None
    ) -> None:
        self.subject, (self.trial, self.divergence) = subject, finding.failure
        self._finding = finding
        self.evidence: Evidence = finding.divergence.evidence or Evidence()
        if self.trial.asks == BOUNDS and self.divergence.aspect == "process":
            self.evidence = Evidence(probe=Probe(guard="after", flush=(*dict(self.trial.layouts),)))
        strayed = self.divergence.names if self.evidence.stray else ()
        self._about = subject_of(self.trial, self.divergence)
        if shown := self.evidence.shown_by:
            tolerance = shown.evidence and shown.evidence.tolerance
            self.divergence, self.evidence = shown, self.evidence._replace(tolerance=tolerance)
        elif str(self.evidence.stray) == self.divergence.actual:
            self.divergence = self.divergence._replace(aspect="stray", names=())
        call = subject.fetch(self.trial.call)
        assert call is not None
        self.call = call
        self.kinds = sorted({device.type for device in call.devices})
        self._any_tensor = min(call.tensors.values(), key=lambda x: x.is_cpu, default=torch.ones(0))
        self._start = call.starting_layouts(self.evidence.starts_packed)
        self._earlier = [t for t in finding.ran_before if t.call == self.trial.call and t.layouts]
        self._name = next(iter(self.divergence.names), "")
        self._changes = self.evidence.changes if self.trial.distinct else {}
        self._named = [*(n for t in (self.trial, *self._earlier) for n, _ in t.layouts), self._name]
        self._named += [name for name in strayed if name != self._name]
        stray = self.evidence.stray
        self._launches = bool(self.trial.config or (stray and stray.kernel)) or (
            is_on() and not call.options.bounds
        )
        self.variables = _variables(call, {*self._changes, *self._named})
        self._sources: dict[str, str] = {}  # where the script finds each of the example's tensors
        self._either: dict[str, str] = {}  # and those of which the reference has its own
        self.standalone = Standalone(adapter, {*_OWN_NAMES, *self.variables.values()})

    @abstractmethod
    def example(self) -> Iterator[str]:
        """The lines that set `fn`, `args` and `kwargs`. They run again if a call changes those."""

    def checkout(self) -> Checkout:
        return checkout_of(self.standalone, self.subject.loaded)

    def setting_up(self) -> Iterator[str]:
        yield from ()

    def contexts(self) -> list[str]:
        """Around the forward and the backward pass."""
        return self._modes() + ["launches"] * self._launches

    def _modes(self) -> list[str]:
        if self.evidence.probe is not None:
            return [f"{self.refer(Fencing)}(fences=fences)"]
        if self.divergence.aspect == "fake":
            return [f"{self.refer(Faking)}() as fake"]
        if self.divergence.aspect == "unwritten":
            return [f"{self.refer(Steady)}(fill=int(laid_out))"]
        return [f"{self.refer(Steady)}()"] if self.evidence.needs_steadying else []

    def forward(self, arguments: str) -> Iterator[str]:
        fn = '(fn if laid_out else options["reference"])' if self.trial.asks == REFERENCE else "fn"
        yield f"result = {fn}({arguments})"

    def judged(self, lines: list[str]) -> list[str]:
        """From the call that is laid out to the end."""
        return lines

    def interpreting(self) -> Iterator[str]:
        """Without Triton's interpreter, the call would not run where it did."""
        if is_on() or self._launches:
            yield from ("import stridecheck", "stridecheck.triton_on_cpu()")
            yield from [f"from {Launches.__module__} import Launches"] * self._launches
        elif is_interpreting():
            yield f'{self.refer(os)}.environ.setdefault("TRITON_INTERPRET", "1")'

    @property
    def starts_afresh(self) -> bool:
        """Whether each call needs the example to be made again."""
        return self.evidence.moves_state or bool(self.call.held)

    def refer(self, value: Any) -> str:
        return self.standalone.refer(value, "helper")

    def finding(self, instead: str = "") -> record.Finding:
        """With this script, unless it is to have another `instead`."""
        origin = self.subject.checker.origin
        return write_up_call(origin, self._finding, instead or self.text(), self.call.expression)

    def text(self) -> str:
        self.refer(torch)
        top, inside = [*self.setting_up()], list[str]()
        is_huge = self.trial.asks == HUGE
        (inside if self.starts_afresh and not is_huge else top).extend(self.example())
        top.append("torch.set_num_threads(1)  # as in the check; with more, wrong writes may race")
        blocks = [top, *([self._huge()] if is_huge else self._two_calls(inside))]
        about = f"{self.trial.op}: {self._about}"
        imports = {*self.standalone.imports} - {*CANNOT_RUN}
        head = [
            "# Found by stridecheck. Exits with status 0 once the layout makes no difference.",
            "#",
            comment(f"{self.divergence.kind} in {about}"),
            *CANNOT_RUN,
            *self.checkout().lines(),
            "",
            *sorted(imports, key=lambda line: (line < "i", line)),
        ]
        texts = ["\n".join(head), *self.standalone.definitions, *map("\n".join, blocks)]
        return "\n\n\n".join(texts) + "\n"

    def _two_calls(self, inside: list[str]) -> list[list[str]]:
        return [["def call(laid_out):", *indented([*inside, *self._body()])], self._check()]

    def _huge(self) -> list[str]:
        make, call = f"lambda sizes: {self.refer(made_at)}(args, sizes)", self.call
        rest = (
            f"{self.trial.call.sizes!a}, kwargs or {{}}, {call.names!a}, {call.options.gradients}"
        )
        return [
            CAN_RUN,
            f"growth = {self.refer(growth_of)}(fn, {make}, {rest})",
            f'assert not (wrong := {self.refer(wrong_ends)}(growth)), ("first and last", wrong)',
        ]

    def laying_out(self, variables: Mapping[str, str]) -> Iterator[str]:
        """For the tensors of these names, which are packed."""
        for name, x in variables.items():
            if name in self._changes:
                change, seed = self._changes[name]
                yield f"{x} = {self.refer(CHANGES[change])}({x}, {seed})"
            if (laid := dict(self.trial.layouts).get(name)) and "overlapping" in laid:
                yield f"{x} = {self.refer(repeated)}({x}, {laid.layout.strides})"
            elif laid and "expanded" in laid:
                yield f"{x} = {once(x, laid)}.expand({laid.shape}).contiguous()"
            if name in self._start or (self.divergence.aspect, self._name) == ("outside", name):
                start = self._start.get(name) or Arrangement(self.evidence.tensors[name][0])
                yield from self._layout(name, x, start)
        for number, trial in enumerate([self.trial, *self._earlier], 1):
            ours = [(name, variables[name], to) for name, to in trial.layouts if name in variables]
            yield from [f"if laid_out{f' == {number}' * bool(self._earlier)}:"] * bool(ours)
            apart = (each for each in ours if "shared" not in each[2])
            yield from indented(line for each in apart for line in self._layout(*each))
            if shared := {x: f"{self._sources[n]}.detach()" for n, x, to in ours if "shared" in to}:
                copies = f"{self.refer(copy)}.deepcopy([{', '.join(shared.values())}])"
                yield f"    [{', '.join(shared)}] = {copies}  # which keeps what they share"
        for name, x in variables.items():
            yield from [f"fences.put_round({x}, {name!a})"] * (self.evidence.probe is not None)
            yield from [f"launches.own({name!a}, {x})"] * self._launches

    def _layout(self, name: str, x: str, laid: Arrangement) -> Iterator[str]:
        """The other cells hold values that show a stray read."""
        shape, strides, offset = laid.layout
        if "far" in laid:
            far = self.refer(far_for(self.call.tensors.get(name, self._any_tensor)))
            yield f"{x} = {far}({shape}, {strides}, {x}).copy_({x})"
            return
        # What autograd saves may be indices, which must stay valid.
        others = [0, 0, 0] if name.startswith(SAVED) else unlike(torch.full((1,), 4.0))
        others = unlike(packed(self.call.tensors[name])) if name in self.call.tensors else others
        cells = cells_for(laid, room_for(self._start | dict(self.trial.layouts)))
        yield f"memory = {x}.new_tensor({self.refer(others)}).repeat({cells // len(others) + 1})"
        sizes = tuple(1 if dim in laid["expanded"] else size for dim, size in enumerate(shape))
        bit = {"conjugate": ".conj()", "negative": "._neg_view()"}.get(lazy_bit(laid), "")
        view = f"memory.as_strided({sizes}, {strides}, {offset}){bit}.copy_({once(x, laid)})"
        yield f"{x} = {view}" + f".expand({shape})" * (sizes != shape)
        if (self.divergence.aspect, self._name) == ("outside", name):
            yield "around, before = memory, memory.clone()"

    def _body(self) -> Iterator[str]:
        call, variables, arguments = self.call, self.variables, list[str]()
        if self.evidence.is_random:
            yield f"{self.refer(seed_everything)}()"
        if (probe := self.evidence.probe) is not None:
            poison = "1 + laid_out" if self.evidence.shown_by else probe.poison
            how = f"{self.refer(Probe)}({poison}, None, {probe.guard!a}, {probe.flush!a})"
            yield f"fences = {self.refer(fences_for(call.devices))}({how})"
        if self._launches:
            config = f"{self.trial.config} if laid_out else 0" if self.trial.config else 0
            yield f"launches = Launches(config={config}, bounds={call.options.bounds})"
        sources, names = self._sources, iter(call.names)
        passed = variables | {n: f"{variables[n]}.view({to})" for n, to in call.labels.items()}
        for opening, source, given in _arguments(call):
            leaves = tree_leaves(given)
            within = [next(names) for _ in leaves]
            is_leaf = len(leaves) == 1 and leaves[0] is given
            for at, name in enumerate(within):
                sources[name] = source if is_leaf else f"{self.refer(tree_leaves)}({source})[{at}]"
            items = [passed.get(call.repeats.get(n, n), sources[n]) for n in within]
            if is_leaf:
                source = items[0]
            elif any(call.repeats.get(name, name) in variables for name in within):
                shape = f"{self.refer(tree_structure)}({source})"
                source = f"{self.refer(tree_unflatten)}([{', '.join(items)}], {shape})"
            arguments.append(opening + source + "}" * opening.startswith("**"))
        sources |= {
            n: way.path.replace(ROOT, sources.get(way.root, "fn")) for n, way in call.held.items()
        }
        leaves_of_autograd = {
            n: sources[n] for n, way in call.held.items() if way.thing.requires_grad
        }
        if self.trial.asks == REFERENCE:
            reference = reference_of(call)
            for name, theirs in counterparts(call, reference).items():
                way = reference.held[theirs]
                path = way.path.replace(ROOT, sources.get(way.root, 'options["reference"]'))
                if way.thing is not call.held[name].thing:
                    self._either[name] = f"({sources[name]} if laid_out else {path})"
            leaves_of_autograd = {n: self._either.get(n, x) for n, x in leaves_of_autograd.items()}
        for name, x in variables.items():
            copy = ".clone()" if name in call.unvaried else '.copy("K")'
            source = (
                f"{self.refer(as_integers)}({sources[name]})"
                if name in call.labels
                else sources[name]
            )
            yield f"{x} = {source}{_PACKED if name in call.tensors else copy}"
        yield from self.laying_out({n: x for n, x in variables.items() if n in call.tensors})
        for name, example in ((n, x) for n, x in call.tensors.items() if n in variables):
            x = leaf = variables[name]
            if name in call.held:
                yield f"{sources[name]}.data = {x}"
                continue
            if (
                type(example) is not torch.Tensor
                or vars(example)
                or not example.is_leaf
                or example.grad is not None
            ):
                leaf = f"{x}_leaf"
                yield f"{x}, {leaf} = {self.refer(tracked_like)}({sources[name]}, {x}.detach())"
            elif example.requires_grad:
                yield f"{x}.requires_grad_()"
            leaves_of_autograd |= {name: leaf} if example.requires_grad else {}
        lines = [*self.forward(", ".join(arguments)), *self._backward(leaves_of_autograd)]
        if self.divergence.aspect == "version":
            x = self._variable(self._name)
            yield f"before = {x}.detach().clone(), {self.refer(version_of)}({x})"
        if contexts := self.contexts():
            lines = [f"with {', '.join(contexts)}:", *indented(lines)]
        waits = [f"torch.{kind}.synchronize()" for kind in self.kinds if hasattr(torch, kind)]
        yield from (*lines, *waits, *self._returning())

    def _backward(self, leaves: Mapping[str, str]) -> Iterator[str]:
        results, aspect = (
            self.evidence.differentiable,
            self.evidence.aspect or self.divergence.aspect,
        )
        if aspect == "result" or not self.call.options.gradients or results == () or not leaves:
            return
        yield f"inputs = {{{', '.join(f'{name!a}: {x}' for name, x in leaves.items())}}}"
        if results is None:  # the process died before it could tell
            every = f'dict({self.refer(parts)}(result, "result")).values()'
            yield f"outputs = [y for y in {every} if torch.is_tensor(y) and y.requires_grad]"
        else:
            yield f"outputs = [{', '.join(map(self._part, results))}]"
        yield f"incoming_grads = [{self.refer(incoming)}(y, at) for at, y in enumerate(outputs)]"
        first = [n for n in self._named if is_among(n, [INCOMING]) and not is_among(n, [SECOND])]
        yield from self.laying_out({name: self._variable(name) for name in first})
        guard = "" if results else " if outputs else ()"
        given = "outputs, [*inputs.values()], {}, {}_graph=True, allow_unused=True"
        grad = f"gradients = dict(zip(inputs, torch.autograd.grad({given}){guard}))"
        second = [name for name in self._named if is_among(name, [SECOND])]
        if not second and aspect != "second" and not self.evidence.is_second:
            yield grad.format("incoming_grads", "retain")
            return
        names = incoming_names(len(results or ()))
        yield "incoming_grads = [x.requires_grad_() for x in incoming_grads]"
        yield grad.format("incoming_grads", "create")
        yield "outputs = {n: y for n, y in gradients.items() if y is not None and y.requires_grad}"
        each = f"{self.refer(incoming)}(outputs[name], at)"
        yield f"second = {{name: {each} for at, name in enumerate(outputs)}}"
        yield from self.laying_out({name: self._variable(name) for name in second})
        yield f"outputs, inputs = [*outputs.values()], inputs | dict(zip({names}, incoming_grads))"
        yield grad.format("[*second.values()]", "retain")

    def _variable(self, name: str) -> str:
        """One that is held is looked up again, as the call may have replaced it."""
        if name in self._either:
            return self._either[name]
        way = self.call.held.get(name)
        if found := (self.evidence.path if name == self._name else None) or (
            way and (way.root, way.path)
        ):
            root, path = found
            return path.replace(ROOT, self.variables.get(root) or self._sources.get(root, "fn"))
        if is_among(name, [SECOND]):
            return f"second[{name[len(SECOND) + 1 : -1]!a}]"
        return self.variables.get(name) or f"incoming_grads{name.removeprefix(INCOMING) or '[0]'}"

    def _part(self, name: str) -> str:
        if _SIMPLE.fullmatch(name) and self.divergence.kind != "shape":
            return name
        return f'dict({self.refer(parts)}(result, "result")).get({name!a})'

    def _returning(self) -> Iterator[str]:
        name, aspect = self._name, self.evidence.aspect or self.divergence.aspect
        if aspect == "stray" and self.evidence.probe is not None:
            yield "assert not (strays := fences.close()), strays[0]"
        elif aspect == "fake":
            yield f"return fake.misfakes.get({name!a}, ['', '', ''])[1:]  # real, and fake"
        elif aspect == "version":
            x = self._variable(name)
            unknown = f"{self.refer(version_of)}({x}) == before[1]"
            yield f"return False, {unknown} and not torch.equal({x}, before[0])"
        elif aspect == "outside":
            x = self._variable(name)
            yield "for memory in (before, around):  # only the other cells are compared"
            own = f"as_strided({x}.shape, {x}.stride(), {x}.storage_offset())"
            yield f"    memory.data.{own}.zero_()"
            yield "return before, around"
        elif aspect in ("gradient", "second"):
            yield f"return gradients.get({name!a})"
        elif aspect == "write":
            yield f"return {self._variable(name)}.clone()"
        elif aspect == "result":
            yield f"return {self._part(name)}"

    def _check(self) -> list[str]:
        kind, aspect, name = *self.divergence[:2], self._name
        lines = [f"{self.refer(faulthandler)}.enable()"] if aspect == "process" else []
        lines += [f"faulthandler.dump_traceback_later({self.subject.timeout}, exit=True)"] * (
            kind == "hang"
        )
        lines += ["# Here `laid_out` changes only what new memory holds."] * (aspect == "unwritten")
        margins = "# Here `laid_out` changes only what lies beyond each tensor."
        lines += [margins] * bool(self.evidence.shown_by)
        lines += ["# Without `laid_out`, it calls the reference."] * (self.trial.asks == REFERENCE)
        # Another error than the one that was found says nothing of the bug, and may be its fix.
        is_compared = bool(name) and not self.evidence.stray and kind != "raises"
        lines += [CAN_RUN] * (not self.trial.blamed and not self.trial.config and not is_compared)
        lines.append("expected = " * bool(name) + "call(laid_out=False)")
        lines += [CAN_RUN] * (CAN_RUN not in lines and not is_compared)
        for number, _ in enumerate(self._earlier, 2):
            lines += [f"with {self.refer(contextlib)}.suppress(Exception):", f"    call({number})"]
        if not name:
            return lines + self.judged(["call(laid_out=True)  # this must not fail"])
        tolerance = self.evidence.tolerance
        close = (
            "torch.testing.assert_close(actual, expected, rtol={:.3g}, atol={:.3g}, equal_nan=True)"
        )
        is_opaque = tolerance and self.evidence.has_labels
        views = (
            [f"expected, actual = map({self.refer(as_integers)}, (expected, actual))"]
            if is_opaque
            else []
        )
        return lines + self.judged(
            [
                "expected, " * (aspect in ("outside", "fake", "version"))
                + "actual = call(laid_out=True)",
                *[CAN_RUN] * is_compared,
                *views,
                'print("expected", expected)',
                'print("actual  ", actual)',
                close.format(*tolerance) if tolerance else "assert actual == expected",
            ]
        )


def _arguments(call: Call) -> Iterator[tuple[str, str, Any]]:
    """What comes before each in a call, where the script finds it, and what it is."""
    args, kwargs = call.given
    yield from (("", f"args[{at}]", given) for at, given in enumerate(args))
    for key, given in kwargs.items():
        plain = key.isidentifier() and key.isascii() and not iskeyword(key)
        yield f"{key}=" if plain else f"**{{{key!a}: ", f"kwargs[{key!a}]", given


def _variables(call: Call, named: Collection[str]) -> dict[str, str]:
    """For the tensors that each call needs a copy of. One that is held may do as it is."""
    variables: dict[str, str] = {}
    held = {n: x for n, x in call.tensors.items() if n in call.held and not call.is_fixed(n)}
    needed = [(n, x) for n, x in held.items() if n in named or call.as_given(n).traits]
    for name, leaf in (*zip(call.names, call.leaves), *needed):
        passed = name in call.unvaried and type(leaf) is torch.Tensor
        if name in call.tensors or passed or is_mapped(leaf):
            x = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:40]
            x = x if x.isidentifier() and not iskeyword(x) else f"x_{x}"
            while x in (*_OWN_NAMES, "torch", "dict", "zip", "copy", *variables.values()):
                x += "_"
            variables[name] = x
    return variables
