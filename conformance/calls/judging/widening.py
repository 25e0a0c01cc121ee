"""Run a reference in float64, whatever dtypes its code names."""

from typing import Any

import torch
from torch import Tensor

from stridecheck.conformance.calls.running.steady import computes
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.rounding.tensors import rounds
from stridecheck.conformance.tensors import is_strided, same
from stridecheck.conformance.torch_internals.modes import is_in_backward
from stridecheck.conformance.torch_internals.ops import OpOverload, schema_of
from stridecheck.conformance.torch_internals.trees import tensors_in, tree_map

_WIDER = dict.fromkeys((torch.float16, torch.bfloat16, torch.float32), torch.float64)
_WIDER[torch.complex64] = torch.complex128
_FILLS = ("_to_copy", "copy_", "fill_", "zeros_like", "ones_like", "full_like")


def wider(x: Any) -> Any:
    """A tensor or a dtype. Anything else stays as it is."""
    if isinstance(x, Tensor):
        return x.to(_WIDER.get(x.dtype, x.dtype))
    return _WIDER.get(x, x) if isinstance(x, torch.dtype) else x


class Widening(Watch):  # type: ignore[no-untyped-call]
    asks_fakes = False

    def __init__(self, far: bool, narrow: torch.dtype) -> None:
        super().__init__(far)
        self._narrow = narrow
        self.is_exact = True  # so far, all was done element by element and would not have rounded

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        if not plain or not isinstance(op, OpOverload) or op.is_view:
            return super().run(op, args, kwargs, plain)
        operands = tensors_in(args, kwargs)
        # Random numbers depend on their dtype, and autograd casts a gradient to its leaf's.
        is_kept = torch.Tag.nondeterministic_seeded in op.tags and not operands
        is_kept |= op.overloadpacket.__name__ == "_to_copy" and is_in_backward()
        if op.namespace == "aten" and not is_kept and not schema_of(op).is_mutable:
            args, kwargs = tree_map(wider, (args, kwargs)) if computes(op) else (args, kwargs)
        result = super().run(op, args, kwargs, plain)
        if self.is_exact and operands and computes(op):
            is_apart = torch.Tag.pointwise in op.tags or op.overloadpacket.__name__ in _FILLS
            floats = (y for y in tensors_in(result) if is_strided(y) and rounds(y))
            self.is_exact = is_apart and all(
                not y.is_complex() and same(y, y.to(self._narrow).to(y.dtype)) for y in floats
            )
        return result
