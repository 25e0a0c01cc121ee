"""Write down each compiled call and backward pass of one run. An eager run makes the plain call in
its place, on the values that the run as posted had there."""

import pickle
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from traceback import walk_stack
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.utils.weak import WeakIdKeyDictionary

from stridecheck.conformance.calls.running.held import held_by
from stridecheck.conformance.calls.running.naming import name_of, positional_names
from stridecheck.conformance.calls.running.results import parts
from stridecheck.conformance.calls.state.references import reachable
from stridecheck.conformance.harness.heartbeat import Heartbeat
from stridecheck.conformance.programs.compare.errors import chain_of, described
from stridecheck.conformance.replay.journal import Event, Journal, Seen, is_plain
from stridecheck.conformance.replay.plan import Key
from stridecheck.conformance.targets.target import Function
from stridecheck.conformance.targets.tracing import declines, is_a_safeguard
from stridecheck.conformance.torch_internals.dynamo import never_compile
from stridecheck.conformance.torch_internals.modes import (
    RUNS_BACKWARD,
    without_dispatch_modes,
    without_torch_function,
)

MOST_EVENTS = 1000
MOST_BYTES = 2**32  # of the tensors that one run writes down
BACKWARD, GRADIENT, INCOMING = "the backward pass", "gradient of ", "incoming "
EVERYTHING = Event  # among storages, it stands for all


class Compiled(NamedTuple):
    eager: Any
    compiler: str
    keywords: dict[str, Any] | None = None  # of `torch.compile`
    examples: Any = ((), {})
    line: int = 0


class Watch:
    def __init__(
        self, path: str, journal: Journal, heartbeat: Heartbeat, posted: dict[Key, Event] | None
    ) -> None:
        """Given the events of the run as `posted`, this one is eager."""
        self.is_busy = self.has_compiled = self.is_full = False
        self.declines: Callable[[Exception], bool] = declines
        self.line = 0  # for an event that no line of the file leads to
        self.calls: dict[Key, Compiled] = {}
        self.returned: Callable[[Key, dict[str, Any]], None] = lambda *_: None
        self.within: Callable[[Key], AbstractContextManager[Any]] = lambda _: nullcontext()
        self.random: WeakSet[Any] = WeakSet()  # the storages that chance has had a say in
        self._path, self._journal, self._heartbeat, self._posted = path, journal, heartbeat, posted
        self._counts: Counter[int] = Counter()
        self._hooked = WeakIdKeyDictionary()
        self._gradients: dict[str, Any] = {}
        never_compile(self._backward.__code__)
        setattr(*RUNS_BACKWARD, partial(self._backward, getattr(*RUNS_BACKWARD)))

    @contextmanager
    def busy(self) -> Iterator[None]:
        """What happens meanwhile is part of one event."""
        before, self.is_busy = self.is_busy, True
        try:
            yield
        finally:
            self.is_busy = before

    def line_now(self) -> int:
        lines = (at for frame, at in walk_stack(None) if frame.f_code.co_filename == self._path)
        return next(lines, self.line)

    def call(self, origin: Compiled, compiled: Function, args: Any, kwargs: Any) -> Any:
        run = partial(compiled if self._posted is None else origin.eager, *args, **kwargs)
        if self.is_busy or not (key := self._next_key()):
            return run()
        self.calls[key], held = origin, partial(tensors_of, origin.eager, args, kwargs)
        with _unseen():
            tensors = held()
            given = {name: self._journal.see(x) for name, x in tensors.items()}
            event = Event(name_of(origin.eager), origin.compiler, given)
            if not self._forced(tensors, key):
                event = event._replace(excuse="it gets other shapes each time that the file runs")

        def look(result: Any) -> dict[str, Any]:
            results = dict(parts(result, "result"))
            self.returned(key, results | tensors)
            self._hook(key, tensors, results)
            now = (held() | results).items()
            return {
                n: self._journal.see(x, n.endswith(".grad"), self._is_random(x)) for n, x in now
            }

        return self._event(key, event, run, look)

    def _backward(self, usual: Function, *args: Any, **kwargs: Any) -> Any:
        if self.is_busy or not self._gradients or not (key := self._next_key()):
            return usual(*args, **kwargs)
        self._gradients = dict.fromkeys(self._gradients)

        def look(result: Any) -> dict[str, Any]:
            given = dict(parts(result or (), "result")).items()
            return self._gradients | {n: self._journal.see(x, copied=True) for n, x in given}

        return self._event(key, Event(BACKWARD, "", {}), partial(usual, *args, **kwargs), look)

    def _next_key(self) -> Key | None:
        self.is_full = self._counts.total() >= MOST_EVENTS or self._journal.written > MOST_BYTES
        self._counts[line := self.line_now()] += 1
        return None if self.is_full else (line, self._counts[line])

    def _event(self, key: Key, event: Event, run: Function, look: Function) -> Any:
        self._journal.write(key, event)
        result, before = None, _random_state()
        self._heartbeat.beat(0, 0)
        try:
            with self.busy(), self.within(key):
                result = run()
            return result
        except Exception as error:
            event = event._replace(error=described(chain_of(error)[-1]))
            if self._posted is None and (self.declines(error) or is_a_safeguard(chain_of(error))):
                event = event._replace(excuse=f"PyTorch declines it: {described(error)}")
            raise
        finally:
            self._heartbeat.beat(0, 0)
            with _unseen():
                after = _random_state()
                if after[1:] != before[1:]:  # no mode sees these draw
                    self.random.add(EVERYTHING)
                seen, drew = look(result), after != before
                self._journal.write(key, event._replace(seen=seen, random_state=after, drew=drew))
                if state := self._posted and key in self._posted and self._posted[key].random_state:
                    torch.set_rng_state(torch.frombuffer(bytearray(state[0]), dtype=torch.uint8))

    def _is_random(self, x: Any) -> bool:
        return EVERYTHING in self.random or (is_plain(x) and x.untyped_storage() in self.random)

    def _forced(self, tensors: dict[str, Tensor], key: Key) -> bool:
        theirs = self._posted[key].given if self._posted and key in self._posted else {}
        pairs = [(theirs.get(name), x) for name, x in tensors.items() if is_plain(x)]
        self.random -= {EVERYTHING, *(x.untyped_storage() for _, x in pairs)}
        return all([seen.force_on(x) for seen, x in pairs if isinstance(seen, Seen)])  # noqa: C419

    def _hook(self, key: Key, tensors: dict[str, Tensor], results: dict[str, Any]) -> None:
        """Only a leaf's gradient must be the same in a compiled graph."""
        named = {f"{INCOMING}{key} {name}": y for name, y in results.items()}
        for name, x in tensors.items():
            for leaf in (leaf for leaf in _leaves_of(x) if leaf not in self._hooked):
                label = GRADIENT + "a leaf behind " * (leaf is not x) + name
                while label in named or label in self._gradients:
                    label += "'"
                self._hooked[leaf], named[label] = True, leaf
        for label, x in named.items():
            if isinstance(x, Tensor) and x.requires_grad:
                self._gradients[label] = None
                x.register_hook(partial(self._arrived, label))  # type: ignore[no-untyped-call]

    def _arrived(self, label: str, gradient: Tensor | None) -> None:
        if gradient is not None and not torch.compiler.is_compiling():
            with _unseen():
                is_leafs = label.startswith(GRADIENT)
                self._gradients[label] = self._journal.see(gradient, copied=is_leafs)


@contextmanager
def _unseen() -> Iterator[None]:
    with without_torch_function(), without_dispatch_modes():
        yield


def _random_state() -> tuple[bytes, object, object]:
    numpys = hash(pickle.dumps(np.random.get_state()))
    return torch.get_rng_state().numpy().tobytes(), hash(random.getstate()), numpys


def tensors_of(fn: Any, args: Any, kwargs: Any) -> dict[str, Tensor]:
    """The arguments, and whatever else the call can reach."""
    arguments = dict(zip(positional_names(fn, len(args)), args)) | kwargs
    near, shared = reachable([fn, *arguments.values()]), vars(sys.modules["__main__"]).items()
    others = {n: x for n, x in shared if id(x) in near and isinstance(x, Tensor | dict | list)}
    named = arguments | {n: held.thing for n, held in held_by(fn, arguments).items()}
    others |= {name: held.thing for name, held in held_by(None, others).items()}
    known = {*map(id, named.values())}
    named = {name: x for name, x in others.items() if id(x) not in known} | named
    return {name: x for name, x in named.items() if isinstance(x, Tensor) and not is_lazy(x)}


def _leaves_of(x: Tensor) -> Iterator[Tensor]:
    yield from [x] * (x.requires_grad and x.is_leaf)
    waiting: list[Any] = [x.grad_fn]
    seen = {None}
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            yield from [node.variable] if hasattr(node, "variable") else ()
            waiting += [inner for inner, _ in node.next_functions]
