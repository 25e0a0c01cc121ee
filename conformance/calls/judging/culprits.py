"""The fault may lie with one of PyTorch's own ops, and not with the function that calls it."""

from typing import Any

import torch

from stridecheck.conformance.calls.judging.fakes import is_custom_op
from stridecheck.conformance.calls.running.steady import outputs_of
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.rounding.drift import drifts
from stridecheck.conformance.rounding.tensors import beyond
from stridecheck.conformance.tensors import is_strided
from stridecheck.conformance.torch_internals.ops import OpOverload
from stridecheck.conformance.torch_internals.trees import tree_leaves, tree_map_only

_GROSS = 0.05  # a relative error that rounding does not explain, even in half precision
_ABOUT_LAYOUT = ("empty", "as_strided", "set_", "resize", "_new_zeros")


class CrossCheck(Watch):  # type: ignore[no-untyped-call]
    """Runs each op on packed operands too. One that disagrees is noted, and put right."""

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not plain or not _computes(op) or all(map(self.is_packed, tensors)):
            return super().run(op, args, kwargs, plain)
        packed = tree_map_only(torch.Tensor, self.packed, (args, kwargs))
        result = super().run(op, args, kwargs, plain)
        right = outputs_of(op, op(*packed[0], **packed[1]), *packed)
        pairs = list(zip(right, outputs_of(op, result, args, kwargs)))
        comparable = all(is_strided(got) and got.shape == wanted.shape for wanted, got in pairs)
        if not pairs or not comparable:
            return result
        # Only the first is asked, since later ones may be indices of ties.
        if beyond(*pairs[0], _GROSS, None).size:
            self.culprits.append(str(op.overloadpacket))
        elif drifts(*pairs[0], max(x.numel() for x in tensors)):
            self.drifters.append(str(op.overloadpacket))
        else:
            return result
        for wanted, got in pairs:
            got.copy_(wanted)
        return result


def is_pytorchs(fn: Any) -> bool:
    """Whether the function is one of PyTorch's ops itself."""
    home = str(getattr(getattr(fn, "__objclass__", fn), "__module__", None))
    is_plain = not hasattr(fn, "__func__") and not isinstance(fn, torch.nn.Module)
    return home.partition(".")[0] == "torch" and is_plain and not is_custom_op(fn)


def _computes(op: Any) -> bool:
    if not isinstance(op, OpOverload) or op.namespace != "aten" or op.is_view:
        return False
    excused = {torch.Tag.nondeterministic_seeded, torch.Tag.inplace_view} & set(op.tags)
    return not excused and not any(word in op.__name__ for word in _ABOUT_LAYOUT)
