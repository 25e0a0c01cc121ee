"""Each value that a call has rounded coarsely is nudged by its own dtype. So a result's noise is
that of the dtypes it was computed in, and not of all that are in the call."""

from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.calls.running.steady import computes, outputs_of
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.rounding.nudges import Nudge
from stridecheck.conformance.rounding.tensors import coarsest, rounds
from stridecheck.conformance.tensors import is_strided
from stridecheck.conformance.torch_internals.ops import OpOverload
from stridecheck.conformance.torch_internals.trees import tensors_in

_EXACT = {
    *("clone", "copy_", "cat", "stack", "repeat", "flip", "roll"),
    *("constant_pad_nd", "_unsafe_view"),
    *("index", "index_select", "gather", "embedding", "where", "masked_fill", "tril", "triu"),
    *("neg", "abs", "relu", "max", "min", "amax", "amin", "maximum", "minimum", "sort", "topk"),
}


class Nudging(Watch):  # type: ignore[no-untyped-call]
    """Casts and half floats are nudged when they are next read, as a kernel may fill one unseen.
    The arguments stand for all finer rounding."""

    asks_fakes = False

    def __init__(self, far: bool, nudge: Nudge) -> None:
        super().__init__(far)
        self._moved = nudge
        self._unread: dict[int, Tensor] = {}  # by their storage's address

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        if not plain or not isinstance(op, OpOverload):
            return super().run(op, args, kwargs, plain)
        name, tensors = op.overloadpacket.__name__, [*filter(is_strided, tensors_in(args, kwargs))]
        for x in tensors if computes(op) else ():
            if (filled := self._unread.pop(x.untyped_storage().data_ptr(), None)) is not None:
                self._nudge(filled)
        result = super().run(op, args, kwargs, plain)
        for y in (y for y in outputs_of(op, result, args, kwargs) if is_strided(y) and rounds(y)):
            is_half = coarsest([y.dtype]).is_half
            is_cast = name in ("_to_copy", "copy_") and any(x.dtype != y.dtype for x in tensors)
            is_rounded = name in self.UNFILLED or (computes(op) and name not in _EXACT)
            if is_cast or (is_half and is_rounded):
                self._unread[y.untyped_storage().data_ptr()] = y
        return result

    def _nudge(self, y: Tensor) -> None:
        """A small whole number was seldom rounded, and may be about to become an index."""
        if y.numel() and 0 not in y.stride():
            whole = (y.real.frac() == 0) & (y.abs() < 0.25 / torch.finfo(y.dtype).eps)
            y.copy_(y.where(whole, self._moved(y)))
