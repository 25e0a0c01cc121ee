"""The eager oracle: run a step on CPU PyTorch, and give its effect in the reference's tensors."""

from functools import partial
from importlib import import_module
from typing import Any

from conformance.interface import observers
from reference_impl.constants import CONSTANTS
from reference_impl.dtypes import DTYPES
from reference_impl.errors import BadInput
from reference_impl.layout import Layout
from reference_impl.memory import known_elements, overwrite
from reference_impl.program import Ref, Step
from reference_impl.program.interpret import Interpreter, Scope
from reference_impl.storage import Storage
from reference_impl.strided import Tensor


def evaluate(step: Step, scope: Scope) -> Any:
    torch = import_module("torch")  # late: most runs never ask this oracle
    mirror, out = _Mirror(torch), dict(step.kwargs).get("out")
    for name in step.operands:
        if Ref(name) != out and type(scope[name]) is Tensor:
            known_elements(scope[name])
    theirs = {name: mirror.to_torch(scope[name]) for name in step.operands}
    constants = {name: getattr(torch, name) for name in CONSTANTS}
    try:
        return mirror.from_torch(Interpreter(torch, constants).call(step, theirs))
    finally:
        if step.mutates:  # a refused step may have changed something first
            mirror.carry_back()


class _Mirror:
    """Pairs our tensors and storages with torch's, so that sharing survives both ways."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._tensors: list[tuple[Tensor, Any]] = []
        self._storages: dict[Storage, Any] = {}

    def to_torch(self, x: Any) -> Any:
        if type(x) is not Tensor:
            return x
        torch, (sizes, strides, offset) = self._torch, x.layout
        if x.storage not in self._storages:
            self._storages[x.storage] = torch.UntypedStorage(bytes(x.storage))
        y = torch.empty(0, dtype=getattr(torch, x.dtype.name))
        y.set_(self._storages[x.storage], offset, sizes, strides)
        y = y.conj() if x.conj_bit else y
        y = torch._neg_view(y) if x.neg_bit else y
        self._tensors.append((x, y))
        return y

    def from_torch(self, y: Any) -> Any:
        if isinstance(y, tuple | list):
            return tuple(map(self.from_torch, y))
        if not isinstance(y, self._torch.Tensor):
            return y
        for ours, theirs in self._tensors:
            if theirs is y:
                return ours
        if (dtype := observers.dtype(y)) not in DTYPES:
            raise BadInput(f"a result has the dtype {dtype}, which cannot be compared")
        x = Tensor(*self._place_of(y), DTYPES[dtype], *observers.bits(y), y._is_view())
        overwrite(x, lambda: observers.values(y))
        return x

    def carry_back(self) -> None:
        for x, y in self._tensors:
            x.storage, x.layout = self._place_of(y)
            overwrite(x, partial(observers.values, y))

    def _place_of(self, y: Any) -> tuple[Storage, Layout]:
        """What no tensor covers of a new storage stays unspecified."""
        theirs = y.untyped_storage()
        paired = (ours for ours, other in self._storages.items() if other is theirs)
        storage = next(paired, None) or Storage(0, b"")
        storage.grow(theirs.nbytes())
        self._storages[storage] = theirs
        return storage, Layout(observers.shape(y), observers.strides(y), observers.offset(y))
