"""Watch a test for its outermost calls into some packages, and copy those worth checking.

It is a profile function, and not a wrapper, so the tests call the very objects that they imported.
"""

import dis
import os
import pickle
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from pathlib import PurePath
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves

from conformance.recording import natives
from conformance.recording.doors import Doors, Entered
from conformance.recording.features import features_of, merit_of, outline_of
from conformance.recording.packing import Packing, TooLarge
from conformance.recording.patches import Patches
from conformance.recording.scope import Scope, is_doctest
from conformance.recording.shelf import Recording, Shelf
from conformance.recording.unpacking import modes_now
from conformance.twin.call import why_unvaried
from conformance.twin.compiled import never_compile
from conformance.twin.naming import digest

_MOST_ARGUMENT_BYTES = 8 * 2**20  # a check takes some 50 times as much
_RESUMES = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_COMPILER = "torch._dynamo.eval_frame"
_LOOKS_PER_TEST = 20  # at calls that are alike in their shapes and options


class Test(NamedTuple):
    name: str
    code: CodeType | None
    module: ModuleType | None
    files: Sequence[tuple[str, str]]  # the names and paths of its conftest.py files and its module


class _Pending(NamedTuple):
    call: Recording
    payload: bytes
    stamps: dict[str, int | None]  # when each file that it names was last written


class _LeftOut(Exception):
    pass


class Recorder:
    def __init__(
        self, packages: Sequence[str], test_modules: Collection[str], environment: Mapping[str, str]
    ) -> None:
        """`environment` is the one that the checks will start with."""
        natives.frame_scripted_functions()
        self._scope = Scope(packages, test_modules)
        self._doors, self._patches, self._shelf = Doors(self._scope), Patches(), Shelf()
        self._environment = environment
        self._test = Test("", None, None, ())
        self._calls_in_test: Counter[int] = Counter()
        self._inside: dict[int, FrameType] = {}  # each thread's outermost frame in a package
        self._main = 0
        self._lock = threading.RLock()
        self._kept: list[tuple[tuple[Any, ...], bytes]] = []
        self._seen: Counter[str] = Counter()
        self._left_out: set[tuple[str, str, str]] = set()

    def news(self) -> bytes:
        """What has been recorded since this was last asked, for a Spool."""
        with self._lock:
            news = self._kept, dict(self._seen), self._left_out
            self._kept, self._seen, self._left_out = [], Counter(), set()
        return pickle.dumps(news) if any(news) else b""

    @contextmanager
    def watching(self, *parts: Any) -> Iterator[None]:
        """During one phase of the Test that has these parts."""
        test = self._test = Test(*parts)
        self._main = threading.get_ident()
        self._calls_in_test.clear()
        self._refresh()
        self._doors.frame_natives(test.module)
        watch, theirs = self._watcher(), sys.getprofile()
        if not theirs:
            threading.setprofile(self._in_new_thread)
            sys.setprofile(watch)
        try:
            yield
        finally:
            if sys.getprofile() is watch:
                sys.setprofile(None)
            else:
                why = "it ran under another profiler"
                self._left_out.update((p, test.name, why) for p in self._scope.packages)
            if not theirs:
                threading.setprofile(None)
            self._inside.pop(self._main, None)

    def _in_new_thread(self, *_: Any) -> None:
        sys.setprofile(self._watcher())

    def _refresh(self) -> None:
        with self._lock:
            self._doors.refresh()
            self._patches.watch(self._doors.namespaces)

    def _watcher(self) -> Callable[[FrameType, str, Any], None]:
        """For one thread. It runs at every call and return, so it does little."""
        scope, doors, body = self._scope, self._doors.by_code, self._test.code
        thread, outermost, pending = threading.get_ident(), None, None

        def watch(frame: FrameType, event: str, _: Any) -> None:
            nonlocal outermost, pending
            if outermost is not None:
                # A package's decorator may be around the test itself.
                if (frame is outermost and event == "return") or (
                    frame.f_code is body and event == "call"
                ):
                    outermost = None
                    self._leave(thread, frame, pending)
                    pending = None
            elif event == "call":
                module = frame.f_globals.get("__name__")
                is_closed = scope[module] or module == _COMPILER
                if (is_closed and not is_doctest(frame)) or id(frame.f_code) in doors:
                    entered = self._doors.entered(frame)
                    if entered or is_closed:
                        pending = entered and self._enter(frame, entered)
                        outermost = self._inside[thread] = frame

        never_compile(watch.__code__)
        return watch

    def _enter(self, frame: FrameType, entered: Entered) -> _Pending | None:
        """A call from a backward pass, or from a thread that the package runs, is an inner one."""
        if self._main in self._inside or torch._C._current_graph_task_id() != -1:
            return None
        try:
            with self._lock, torch._C.DisableTorchFunction():
                if not self._is_worth_a_look(entered):
                    return None
                with _disable_current_modes():
                    return self._copied(frame, entered)
        except _LeftOut as left_out:
            why = str(left_out)
        except Exception as error:  # it may be from any object's own code, and is not the test's
            why = f"it could not be copied ({type(error).__name__})"
        self._left_out.add((entered.package, entered.op, why))
        return None

    def _is_worth_a_look(self, entered: Entered) -> bool:
        """This is all that most calls cost."""
        leaves = tree_leaves((entered.args, entered.kwargs))
        if not any(issubclass(type(leaf), Tensor) for leaf in leaves):
            return False
        self._seen[entered.package] += 1
        owner = getattr(entered.fn, "__self__", entered.fn)
        alike = hash((entered.home, id(owner), *map(outline_of, leaves)))
        self._calls_in_test[alike] += 1
        return self._calls_in_test[alike] <= _LOOKS_PER_TEST

    def _copied(self, frame: FrameType, entered: Entered) -> _Pending | None:
        package, op, home, fn, args, kwargs = entered
        leaves = {keystr(at): leaf for at, leaf in tree_flatten_with_path((args, kwargs))[0]}
        tensors = _to_vary(frame, [x for x in leaves.values() if issubclass(type(x), Tensor)])
        owner = getattr(fn, "__self__", fn)
        features = features_of(leaves, tensors, owner)
        names = digest(package, home), digest(sorted(features))
        call = Recording(package, op, *names, features, merit_of(tensors), self._test.name)
        if not self._shelf.wants(call):
            return None
        packing = Packing(self._scope, self._doors.names)
        try:
            payload = packing.pack((fn, args, kwargs, modes_now(), self._patches.made()))
        except TooLarge:
            raise _LeftOut("with its module, it is over 64 MiB") from None
        call = call._replace(
            path=tuple(os.path.abspath(folder) for folder in sys.path),
            environment=dict(os.environ.items() - self._environment.items()),
            files=tuple(dict.fromkeys(self._test.files) | dict.fromkeys(packing.files.items())),
            folder=os.getcwd(),
            dropped=tuple(sorted(packing.dropped)),
        )
        named = [*leaves.values(), *getattr(owner, "__dict__", {}).values()]
        paths = [os.fsdecode(each) for each in named if isinstance(each, str | PurePath)]
        return _Pending(call, payload, {path: _stamp(path) for path in paths})

    def _leave(self, thread: int, frame: FrameType, pending: _Pending | None) -> None:
        """A call that raised is of no use."""
        self._inside.pop(thread, None)
        self._refresh()
        if pending and dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN_"):
            call, payload, stamps = pending
            with self._lock:
                if any(_stamp(path) != stamp for path, stamp in stamps.items()):
                    self._left_out.add((call.package, call.op, "it writes to a file that it names"))
                else:
                    self._shelf.add(call)
                    self._kept.append((tuple(call), payload))


def _to_vary(frame: FrameType, given: list[Tensor]) -> list[Tensor]:
    if frame.f_code.co_flags & _RESUMES:
        raise _LeftOut("it is a generator or a coroutine")
    if torch._C._are_functorch_transforms_active() or torch._C._get_tracing_state():
        raise _LeftOut("it was being traced or transformed")
    if torch._C._autograd._profiler_enabled() or (
        torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()  # type: ignore[no-untyped-call]
    ):
        raise _LeftOut("a profiler or a CUDA graph would have shown the copy")
    if not (tensors := [x for x in given if not why_unvaried(x)]):
        raise _LeftOut("its tensors are empty, sparse, or otherwise not plain")
    if sum(x.nbytes for x in tensors) > _MOST_ARGUMENT_BYTES:
        raise _LeftOut("its arguments are over 8 MiB")
    return tensors


def _stamp(path: str) -> int | None:
    with suppress(OSError, ValueError):
        return os.stat(path).st_mtime_ns
    return None
