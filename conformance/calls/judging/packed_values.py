"""Under these modes PyTorch's own ops round alike in every layout, so what still differs is the
function's doing. Each op keeps the layout of its result, and gets the values of packed operands."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from stridecheck.conformance.calls.running.steady import outputs_of, random_state, tensors_in
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.rounding.drift import limits
from stridecheck.conformance.rounding.noise import Noise
from stridecheck.conformance.rounding.nudges import Nudge
from stridecheck.conformance.rounding.tensors import beyond, coarsest, rounds
from stridecheck.conformance.tensors import has_memory, is_strided, same
from stridecheck.conformance.torch_internals.modes import without_dispatch_modes
from stridecheck.conformance.torch_internals.ops import OpOverload, schema_of
from stridecheck.conformance.torch_internals.trees import tree_map_only

_ABOUT_LAYOUT = ("empty", "as_strided", "set_", "resize", "_new_zeros", "_alias")
# Above the dispatcher, the layout decides which ops these come down to.
_COMPOSITES = {
    *("linear", "bilinear", "matmul", "__matmul__", "__rmatmul__", "einsum", "tensordot"),
    *("scaled_dot_product_attention", "multi_head_attention_forward", "lstm", "gru"),
}
Outputs = Callable[[Any, Any], list[Tensor]]  # an op's, from its arguments and keywords


def computes(op: Any) -> bool:
    if not isinstance(op, OpOverload) or op.is_view or torch.Tag.inplace_view in op.tags:
        return False
    return not any(word in op.__name__ for word in _ABOUT_LAYOUT)


class PackedValues(Watch):  # type: ignore[no-untyped-call]
    """An op that differs by more than rounding is noted, and left as it is."""

    asks_fakes = mends = False

    def __init__(self, room: float, far: bool) -> None:
        super().__init__(room, far)
        self.wrong: list[tuple[int, str]] = []  # which of its outputs, and the op
        self.rounded: dict[str, tuple[int, int]] = {}  # how many elements were open, of how many

    def on(self) -> AbstractContextManager[Any]:
        return _both(self, _Composites(self))

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        tensors = tensors_in(args, kwargs)
        if not plain or not computes(op) or op.namespace != "aten" or all(map(_is_fresh, tensors)):
            return super().run(op, args, kwargs, plain)
        if schema_of(op).is_mutable and not all(map(is_strided, tensors)):  # it cannot run twice
            return super().run(op, args, kwargs, plain)
        operands, state = (
            tree_map_only(Tensor, self.packed, (args, kwargs)),
            random_state(args, kwargs)[0],
        )
        before, result = state(), super().run(op, args, kwargs, plain)
        if torch.equal(before, state()):  # or it has drawn its packed values already
            mine = outputs_of(op, result, args, kwargs)
            self.settle(
                str(op.overloadpacket),
                mine,
                lambda a, k: outputs_of(op, op(*a, **k), a, k),
                operands,
            )
        return result

    def settle(self, op: str, mine: list[Tensor], outputs: Outputs, operands: Any) -> None:
        """Judge the op alone, and give it the values that it has on the packed `operands`."""

        def results(copy: Callable[[Tensor], Tensor]) -> dict[int, Tensor]:
            with suppress(RuntimeError):  # it may need its layout, or its very values
                return dict(enumerate(outputs(*tree_map_only(Tensor, copy, operands))))
            return {}

        differing = {
            at: wanted
            for (at, wanted), got in zip(results(self.packed).items(), mine)
            if is_strided(got) and got.shape == wanted.shape and not same(wanted, got)
        }
        dtypes, tensors = [y.dtype for y in mine], tensors_in(operands)

        def on_nudged(nudge: Nudge) -> dict[int, Tensor]:
            return results(
                lambda x: nudge(x, *dtypes) if is_strided(x) and rounds(x) else self.packed(x)
            )

        noise = Noise(differing, on_nudged, tensors, dtypes)
        for at, wanted in differing.items():
            got, own = mine[at].detach(), coarsest([wanted.dtype])
            rtol = max(limits(wanted, max(x.numel() for x in tensors)))
            wrong, left_open = noise.judge(at, beyond(wanted, got, rtol, None), own)
            if wrong.size:
                self.wrong.append((at, op))
            else:
                self.rounded[op] = max(self.rounded.get(op, (0, 0)), (left_open, got.numel()))
            if self.mends or not wrong.size:
                got.data.copy_(wanted)


class Mending(PackedValues):  # type: ignore[no-untyped-call]
    """Even an op that is wrong gets its packed values."""

    mends = True


class _Composites(TorchFunctionMode):
    def __init__(self, ops: PackedValues) -> None:
        super().__init__()
        self._ops = ops

    def __torch_function__(self, fn: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling() or getattr(fn, "__name__", "") not in _COMPOSITES:
            return fn(*args, **kwargs)
        if (
            not all(
                type(x) in (Tensor, torch.nn.Parameter) and has_memory(x)
                for x in tensors_in(args, kwargs)
            )
            or "out" in kwargs
        ):
            return fn(*args, **kwargs)
        state = random_state(args, kwargs)[0]
        before, result = state(), fn(*args, **kwargs)
        if torch.equal(before, state()):
            with without_dispatch_modes(), torch.no_grad():
                self._ops.settle(
                    fn.__name__,
                    tensors_in(result),
                    lambda a, k: tensors_in(fn(*a, **k)),
                    (args, kwargs),
                )
        return result


@contextmanager
def _both(one: Any, other: Any) -> Iterator[None]:
    with one, other:
        yield


def _is_fresh(x: Tensor) -> bool:
    """As a new tensor is. Even an offset can change the order of a sum."""
    if not is_strided(x):
        return True
    strides = torch.empty(x.shape, device="meta").stride()
    return x.stride() == strides and not (x.storage_offset() or x.is_conj() or x.is_neg())
