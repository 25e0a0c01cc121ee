"""The calls that a user's `calls()` yields, and a worker's way to reach any one of them."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import Any

import torch

from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.family import Family, call_of
from stridecheck.conformance.calls.running.values import seed_everything
from stridecheck.conformance.harness.workers.gpus import is_on_a_gpu
from stridecheck.conformance.targets.faults import blaming
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief
from stridecheck.strategies.calls.sizes import draws
from stridecheck.strategies.calls.trial import CallKey

MOST_CALLS = 100_000
_WANTED = "(fn, args), (fn, args, kwargs) or (fn, args, kwargs, options)"


class Catalog:
    """A call is checked while `calls()` waits at its `yield`, so that a loop's variables and a
    module's mode are as they were there. To go back, `calls()` is started again."""

    def __init__(self, name: str, home: ModuleType) -> None:
        if not callable(calls := vars(home).get("calls")):
            raise BadInput(f"{name} has no function `calls`; write one that yields {_WANTED}")
        self._name, self._home, self._calls = name, home, calls
        self._ahead: Iterator[Call | Family] = iter(())
        self._taken: Call | Family | None = None  # the last
        self._position = sys.maxsize  # of that

    @cached_property
    def positions(self) -> dict[CallKey, int]:
        """Calls that differ only in their values are numbered."""
        found: dict[CallKey, int] = {}
        met: Counter[CallKey] = Counter()
        for at, call in enumerate(self._each()):
            met[key := call.key(self._home.__name__)] += 1
            if key.listed and not is_on_a_gpu() and torch.cuda.device_count():
                with suppress(Exception):  # to see if it starts CUDA, and needs fewer workers
                    call.at(draws(key.listed, 0)[0])
            suffix = f"-{met[key]}" * (met[key] > 1)
            found[replace(key, arguments=key.arguments + suffix)] = at
        if not found:
            raise BadInput(f"{self._name}: calls() yields nothing")
        return found

    def fetch(self, key: CallKey) -> Call | None:
        if (wanted := self.positions.get(key.at(()))) is None:
            return None
        if wanted < self._position or (wanted == self._position and not key.sizes):
            self._ahead, self._position = iter(()), -1  # the old one ends before the new begins
            self._ahead = self._each()
        while self._position < wanted:
            self._taken, self._position = next(self._ahead, None), self._position + 1
        if self._taken is None or self._taken.name != key.op:
            raise BadInput(f"{self._name}: calls() must yield the same calls each time it is run")
        return self._taken.at(key.sizes)

    def _each(self) -> Iterator[Call | Family]:
        seed_everything()
        with blaming(self._name, f"{self._name}: calls() failed"):
            yielded = self._calls()
            if not isinstance(yielded, Iterable):
                raise BadInput(f"{self._name}: calls() returns {brief(yielded)}; it must yield")
            for number, item in enumerate(yielded, 1):
                if number > MOST_CALLS:
                    raise BadInput(f"{self._name}: calls() may yield {MOST_CALLS:,} calls at most")
                yield self._read(number, item)

    def _read(self, number: int, item: Any) -> Call | Family:
        try:
            if not isinstance(item, tuple | list) or not 2 <= len(item) <= 4:
                size = f" of {len(item)}" if isinstance(item, tuple | list) else ""
                raise BadInput(f"it must be {_WANTED}, not a {type(item).__name__}{size}")
            return call_of(*item)
        except BadInput as error:
            raise BadInput(f"{self._name}: call {number}: {error}") from None
