"""Copy those of a test's calls that are worth checking, and note why others cannot be."""

import os
import pickle
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from os import getcwd
from pathlib import PurePath
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.cuda import is_current_stream_capturing, is_initialized

from stridecheck.conformance.calls.recording.entry_points import Entered
from stridecheck.conformance.calls.recording.features import features_of, merit_of, outline_of
from stridecheck.conformance.calls.recording.index import Index
from stridecheck.conformance.calls.recording.packing import Packing
from stridecheck.conformance.calls.recording.patches import Patches
from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.calls.recording.selection import Recording, Selection
from stridecheck.conformance.calls.recording.unpacking import modes_now
from stridecheck.conformance.calls.running.call import why_unvaried
from stridecheck.conformance.calls.running.naming import digest
from stridecheck.conformance.torch_internals.modes import (
    is_profiling,
    is_tracing,
    is_transforming,
    without_dispatch_modes,
    without_torch_function,
)
from stridecheck.conformance.torch_internals.trees import (
    keystr,
    tree_flatten_with_path,
    tree_leaves,
)
from stridecheck.reports.gaps import Gap, NotChecked, Reason
from stridecheck.strategies.calls.trial import CallKey

_LOOKS_PER_TEST = 20  # at calls that are alike in their shapes and options


class Copy(NamedTuple):
    call: Recording
    payload: bytes


class Keeper:
    def __init__(self, scope: Scope, index: Index, most_mib: int) -> None:
        self._most_mib = most_mib
        self.patches = Patches(scope)
        self._scope, self._index, self._selection = scope, index, Selection()
        self._test = ""
        self._files: Sequence[tuple[str, str]] = ()
        self._environment: Mapping[str, str] = {}
        self._alike: Counter[int] = Counter()
        self._kept: dict[CallKey, tuple[Recording, bytes]] = {}
        self._seen: Counter[str] = Counter()
        self._left_out: set[tuple[str, Gap]] = set()

    def begin(
        self, test: str, files: Sequence[tuple[str, str]], environment: Mapping[str, str]
    ) -> None:
        self._test, self._files, self._environment = test, files, environment
        self._alike.clear()

    def news(self) -> bytes:
        """What has been recorded since this was last asked, for a Spool."""
        news = [*self._kept.values()], dict(self._seen), self._left_out
        self._kept, self._seen, self._left_out = {}, Counter(), set()
        return pickle.dumps(news) if any(news) else b""

    def leave_out(self, package: str, op: str, why: Gap) -> None:
        self._left_out.add((package, why.of(op, "recording")))

    def copy(self, entered: Entered, resumes: bool) -> Copy | None:
        """Before the call runs, since it may write to its arguments."""
        try:
            with without_torch_function():
                if not self._is_worth_a_look(entered):
                    return None
                with without_dispatch_modes(), torch.set_grad_enabled(entered.grad):
                    return self._copied(entered, resumes)
        except NotChecked as left_out:
            why = left_out.gap
        except Exception as error:  # its message may be private
            why = Reason.OUR_FAULT(f"{type(error).__name__} while recording")
        self.leave_out(entered.callee.package, entered.callee.op, why)
        return None

    def keep(self, copy: Copy) -> None:
        """Once the call has returned."""
        call, payload = copy
        if self._selection.wants(call):
            self._kept[call.key] = call, payload
            for key in self._selection.add(call):
                self._kept.pop(key, None)

    def _is_worth_a_look(self, entered: Entered) -> bool:
        """This is all that most calls cost."""
        callee, leaves = entered.callee, tree_leaves((entered.args, entered.kwargs))
        if not any(issubclass(type(leaf), Tensor) for leaf in leaves):
            return False
        self._seen[callee.package] += 1
        # Even reading a size would go into a trace.
        if is_tracing() or is_transforming():
            raise NotChecked(Reason.TRACED())
        alike = hash((callee.home, id(callee.owner), *map(outline_of, leaves)))
        self._alike[alike] += 1
        return self._alike[alike] <= _LOOKS_PER_TEST

    def _copied(self, entered: Entered, resumes: bool) -> Copy | None:
        callee, args, kwargs, _ = entered
        leaves = {keystr(at): leaf for at, leaf in tree_flatten_with_path((args, kwargs))[0]}
        tensors = _to_vary([x for x in leaves.values() if issubclass(type(x), Tensor)], resumes)
        if any(_is_strides(given, tensors) for given in (*args, *kwargs.values())):
            raise NotChecked(Reason.GIVEN_STRIDES())
        packing = Packing(self._scope, self._index.names, self._most_mib)
        packing.count(0, sum(x.nbytes for x in tensors))  # an expanded one is packed for its twin
        features = features_of(leaves, tensors, callee.owner)
        names = callee.package, callee.op, digest(callee.package, callee.home)
        call = Recording(*names, digest(sorted(features)), features, merit_of(tensors), self._test)
        if not self._selection.wants(call):
            return None
        patches, strings, private = self.patches.made()
        payload = packing.pack((callee.fn, args, kwargs, modes_now(), patches))
        environment, folder = dict(os.environ.items() - self._environment.items()), getcwd()
        call = call._replace(
            path=tuple(str(PurePath(folder, entry)) for entry in sys.path),
            environment=environment,
            files=tuple(dict.fromkeys([*self._files, *packing.files.items()])),
            folder=folder,
            dropped=tuple(sorted(packing.dropped)),
            strings=strings,
            private=private | {value: name for name, value in environment.items()},
        )
        return Copy(call, payload)


def _to_vary(given: list[Tensor], resumes: bool) -> list[Tensor]:
    if resumes:
        raise NotChecked(Reason.GENERATOR())
    capturing = is_initialized() and is_current_stream_capturing()  # type: ignore[no-untyped-call]
    if capturing or is_profiling():
        raise NotChecked(Reason.PROFILED())
    if not (tensors := [x for x in given if not why_unvaried(x)]):
        raise NotChecked(Reason.NOT_PLAIN())
    return tensors


def _is_strides(given: Any, tensors: list[Tensor]) -> bool:
    """Another layout would make them wrong."""
    is_numbers = type(given) is tuple and all(type(number) is int for number in given)
    return (
        is_numbers
        and max(given, default=0) > 2
        and any(given == x.stride() != x.shape for x in tensors)
    )
