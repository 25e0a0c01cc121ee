"""Copy a call into bytes, leaving its objects as they are."""

import copyreg
import io
import pkgutil
import sys
import threading
import warnings
from collections.abc import Mapping
from functools import partial
from pickle import HIGHEST_PROTOCOL
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import cloudpickle  # type: ignore[import-untyped]
import torch
from torch import Tensor, clone, save

from stridecheck.conformance.calls.recording.natives import Framed
from stridecheck.conformance.calls.recording.scope import Scope
from stridecheck.conformance.tensors import is_strided
from stridecheck.conformance.torch_internals.ops import OpOverload, OpOverloadPacket
from stridecheck.conformance.torch_internals.tensors import has_storage, storage_id
from stridecheck.reports.gaps import NotChecked, Reason

_SLACK = 2**16  # bytes of a storage around a tensor that may come along with it
_LOCKS: dict[type, Any] = {
    type(threading.Lock()): threading.Lock,
    type(threading.RLock()): threading.RLock,
}


class Packing:
    def __init__(self, scope: Scope, names: Mapping[int, tuple[str, Any]], most_mib: int) -> None:
        """`names` has the objects that importing the package makes again."""
        self.files: dict[str, str] = {}  # the test modules whose classes or functions it holds
        self.dropped: set[str] = set()
        self._scope, self._names, self._most_mib = scope, names, most_mib
        self._storages: dict[int, int] = {}
        self._bytes = 0

    def pack(self, call: Any) -> bytes:
        reduce = self._reduce

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, thing: Any) -> Any:
                return reduce(thing) or super().reducer_override(thing)

        file, module = io.BytesIO(), SimpleNamespace(__name__="cloudpickle", Pickler=Pickler)
        # `catch_warnings` would make Python forget which warnings it has shown.
        with mock.patch.object(warnings, "filters", [("ignore", None, Warning, None, 0)]):
            try:
                save(call, file, module, HIGHEST_PROTOCOL)
            except NotChecked:
                raise
            except Exception as error:  # from any object's own code; its message may be private
                raise NotChecked(Reason.NOT_COPIED(type(error).__name__)) from None
        self.count(file.tell() - self._bytes)
        return file.getvalue()

    def _reduce(self, thing: Any) -> Any:
        """As `__reduce__` does, or None for the usual way."""
        kind = type(thing)
        thing = thing.args[0] if kind is Framed else thing
        if id(thing) in self._names:
            return pkgutil.resolve_name, (self._names[id(thing)][0],)
        if issubclass(kind, Tensor):
            return self._tensor(thing)
        if issubclass(kind, OpOverload | OpOverloadPacket):
            return pkgutil.resolve_name, (f"torch:ops.{thing}",)
        if kind is MethodType and isinstance(thing.__self__, type):
            return getattr, (thing.__self__, thing.__name__)
        if kind is FunctionType or issubclass(kind, type | ModuleType):
            return self._note_file(
                thing.__name__ if isinstance(thing, ModuleType) else str(thing.__module__)
            )
        if issubclass(kind, mock.NonCallableMock):
            settings = {"return_value": thing._mock_return_value, "side_effect": thing.side_effect}
            return partial(mock.MagicMock, wraps=thing._mock_wraps, **settings), ()
        if issubclass(kind, torch.jit.ScriptModule):
            return torch.jit.load, (io.BytesIO(thing.save_to_buffer()),)
        if kind in _LOCKS:
            return _LOCKS[kind], ()
        return None if kind in cloudpickle.Pickler.dispatch_table else self._other(thing)

    def _tensor(self, x: Tensor) -> Any:
        if torch.nn.parameter.is_lazy(x):
            raise NotChecked(Reason.LAZY_MODULE())
        if not is_strided(x) or not has_storage(x):
            return None
        storage = x.untyped_storage()
        if type(x) is Tensor and not vars(x):
            if not x.is_leaf:  # it may be written in place, as a leaf may not
                return clone, (x.detach().requires_grad_(),)
            if storage.nbytes() > 4 * x.nbytes + _SLACK and x.numel():
                self.count(0, x.nbytes)
                return Tensor.requires_grad_, (x.detach().clone(), x.requires_grad)
        if storage_id(storage) not in self._storages:
            self.count(self._storages.setdefault(storage_id(storage), storage.nbytes()))
        return None

    def _other(self, thing: Any) -> Any:
        """What cannot be copied becomes a bare object. A call that needs it will fail."""
        if type(thing).__module__ == "numpy" and hasattr(thing, "nbytes"):
            self.count(thing.nbytes)
        try:
            return thing.__reduce_ex__(HIGHEST_PROTOCOL)
        except Exception:
            if isinstance(thing, torch.nn.Module):
                return copyreg.__newobj__, (type(thing),), vars(thing)  # type: ignore[attr-defined]
            self.dropped.add(type(thing).__name__)
            return object, ()

    def _note_file(self, module: str) -> None:
        if self._scope.is_test(module) and (
            path := getattr(sys.modules.get(module), "__file__", None)
        ):
            self.files[module] = path

    def count(self, more: int, passing: int = 0) -> None:
        """Bytes that are kept, and those that only pass. Raises NotChecked."""
        self._bytes += more
        if self._bytes + passing > self._most_mib << 20:
            raise NotChecked(Reason.TOO_LARGE(f"{self._most_mib:,}"))
