"""Watch a test for its outermost calls into some packages.

It is a profile function, and not a wrapper, so the tests call the very objects that they imported.
What a test may mock, such as `torch.save`, is imported by name, so that no mock counts us.
"""

import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

import torch
from torch.autograd.function import FunctionMeta

from stridecheck.conformance.calls.recording import frames, natives
from stridecheck.conformance.calls.recording.entry_points import EntryPoints
from stridecheck.conformance.calls.recording.index import Index
from stridecheck.conformance.calls.recording.keeper import Copy, Keeper
from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.torch_internals.dynamo import (
    COMPILED_CALL,
    around_compiles,
    never_compile,
)
from stridecheck.conformance.torch_internals.modes import is_in_backward
from stridecheck.reports.gaps import Gap, Reason


class Test(NamedTuple):
    name: str
    code: CodeType | None
    module: ModuleType | None
    files: Sequence[tuple[str, str]]  # the names and paths of its conftest.py files and its module


class Recorder:
    def __init__(
        self,
        packages: Sequence[str],
        test_modules: Collection[str],
        environment: Mapping[str, str],
        most_mib: int,
    ) -> None:
        """`environment` is the one that the checks will start with."""
        natives.frame_scripted_functions()
        self._scope = Scope(packages, test_modules)
        self._index = Index(self._scope)
        self._entry_points, self._keeper = (
            EntryPoints(self._scope, self._index),
            Keeper(self._scope, self._index, most_mib),
        )
        self._environment = environment
        self._test = Test("", None, None, ())
        self._main = 0  # the thread that runs the test
        self._inside: set[int] = set()  # the threads that are in a package
        self._paused: dict[int, Any] = {}  # the profile functions of those that are compiling
        self._lock = threading.RLock()

    def news(self) -> bytes:
        with self._lock:
            return self._keeper.news()

    @contextmanager
    def watching(self, *parts: Any) -> Iterator[None]:
        """During one phase of the Test that has these parts."""
        test = self._test = Test(*parts)
        self._main = threading.get_ident()
        self._keeper.begin(test.name, test.files, self._environment)
        self._guarded(self._refresh)
        self._guarded(self._index.frame_natives, test.module)
        watch, theirs = self._watcher(), sys.getprofile()
        if not theirs:
            threading.setprofile(lambda *_: sys.setprofile(self._watcher()))
            sys.setprofile(watch)
        try:
            yield
        finally:
            if sys.getprofile() is watch:
                sys.setprofile(None)
            else:
                self._missed(Reason.OTHER_PROFILER())
            if not theirs:
                threading.setprofile(None)
            self._inside.discard(self._main)

    def _watcher(self) -> Callable[[FrameType, str, Any], None]:
        """For one thread. It runs at every call and return, so it does little."""
        scope, entry_points, body = self._scope, self._index.by_code, self._test.code
        outermost: FrameType | None = None
        copy: Copy | None = None
        native_apply = natives.APPLY_IS_NATIVE

        def watch(frame: FrameType, event: str, native: Any) -> None:
            nonlocal outermost, copy
            if outermost is None:
                if event == "call":
                    module = frame.f_globals.get("__name__")
                    if scope[module] or module == COMPILED_CALL or id(frame.f_code) in entry_points:
                        outermost, copy = self._guarded(self._enter, frame) or (None, None)
                elif native_apply and event == "c_call" and native.__name__ == "apply":
                    self._note_apply(native.__self__)
            # A package's decorator may be around the test itself.
            elif (frame is outermost and event == "return") or (
                event == "call" and frame.f_code is body
            ):
                self._guarded(self._leave, copy if frames.is_returning(frame) else None)
                outermost = copy = None

        never_compile(watch.__code__)
        return watch

    def _note_apply(self, owner: Any) -> None:
        if issubclass(type(owner), FunctionMeta):
            self._entry_points.applied = owner, torch.is_grad_enabled()

    def _enter(self, frame: FrameType) -> tuple[FrameType, Copy | None] | None:
        """None if it does not lead into a package, nor into compiled code."""
        module, entered = frame.f_globals.get("__name__"), self._entry_points.entered(frame)
        is_within = self._scope[module] or module == COMPILED_CALL
        is_closed = is_within and not frames.is_doctest(frame)
        if not entered and not is_closed:
            return None
        # A call from a backward pass, or from a thread that the package runs, is an inner one.
        is_inner = self._main in self._inside or is_in_backward()
        self._inside.add(threading.get_ident())
        around_compiles(self._pause, self._resume)
        if not entered or is_inner:
            return frame, None
        return frame, self._keeper.copy(entered, frames.resumes(frame))

    def _pause(self, *_: Any) -> None:
        """No call within another is recorded, and any profile function doubles a compile's time."""
        thread, watch = threading.get_ident(), sys.getprofile()
        if thread in self._inside and getattr(watch, "__module__", "") == __name__:
            self._paused[thread] = watch
            sys.setprofile(None)

    def _resume(self, *_: Any) -> None:
        if watch := self._paused.pop(threading.get_ident(), None):
            sys.setprofile(watch)

    def _leave(self, copy: Copy | None) -> None:
        self._inside.discard(threading.get_ident())
        if copy:
            self._keeper.keep(copy)
        self._refresh()

    def _refresh(self) -> None:
        self._index.refresh()
        self._keeper.patches.watch(self._index.namespaces)

    def _guarded(self, work: Callable[..., Any], *args: Any) -> Any:
        """An error here would be raised in the test."""
        with self._lock:
            try:
                return work(*args)
            except Exception as error:
                self._missed(Reason.OUR_FAULT(f"{type(error).__name__} while recording"))
                return None

    def _missed(self, why: Gap) -> None:
        for package in self._scope.packages:
            self._keeper.leave_out(package, self._test.name, why)
