"""Under these modes PyTorch's own ops round alike in every layout, so what still differs is the
function's doing. Each op keeps the layout of its result, and gets the values of packed operands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from stridecheck.conformance.calls.devices import may_use_tf32
from stridecheck.conformance.calls.running.call import why_unvaried
from stridecheck.conformance.calls.running.steady import computes, generator_of, outputs_of
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.refusal_words import is_out_of_gpu_memory
from stridecheck.conformance.rounding.drift import limits
from stridecheck.conformance.rounding.noise import Noise
from stridecheck.conformance.rounding.nudges import Nudge
from stridecheck.conformance.rounding.tensors import beyond, coarsest, rounds
from stridecheck.conformance.tensors import is_strided, same
from stridecheck.conformance.torch_internals.modes import without_dispatch_modes
from stridecheck.conformance.torch_internals.ops import schema_of
from stridecheck.conformance.torch_internals.trees import tensors_in, tree_map_only
from stridecheck.reference_impl.layout.core import contiguous_strides

_MOST_DRIFT = 0.05  # of a long sum. Any op with a large operand might be one.
Rerun = Callable[[Callable[[Tensor], Tensor]], dict[int, Tensor]]  # on changed copies of operands
# Above the dispatcher, the layout decides which ops these come down to.
_COMPOSITES = {
    *("linear", "bilinear", "matmul", "__matmul__", "__rmatmul__", "einsum", "tensordot"),
    *("scaled_dot_product_attention", "multi_head_attention_forward", "lstm", "gru"),
}
_packed_strides = lru_cache(maxsize=4096)(contiguous_strides)


class PackedValues(Watch):  # type: ignore[no-untyped-call]
    """An op that differs by more than rounding is noted, and left as it is."""

    asks_fakes = mends = spares_pointwise = False

    def __init__(self, far: bool) -> None:
        super().__init__(far)
        self.wrong: list[tuple[int, str]] = []  # which of its outputs, and the op
        self.rounded: dict[str, tuple[int, int]] = {}  # how many elements were open, of how many

    @contextmanager
    def on(self) -> Iterator[None]:
        with self, _Composites(self):
            yield

    def may_skim(self, op: Any, args: Any, kwargs: Any) -> bool:
        return not self.far and self._has_its_values(op, args, kwargs)

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        run = partial(super().run, op, args, kwargs, plain)
        if not plain or self._has_its_values(op, args, kwargs):
            return run()
        can_repeat = not schema_of(op).is_mutable or all(map(is_strided, tensors_in(args, kwargs)))
        return self.steadied(op, run, args, kwargs) if can_repeat else run()

    def _has_its_values(self, op: Any, args: Any, kwargs: Any) -> bool:
        if not computes(op) or op.namespace != "aten":
            return True
        is_spared = self.spares_pointwise and torch.Tag.pointwise in op.tags
        return is_spared or all(map(_is_fresh, tensors_in(args, kwargs)))

    def steadied(self, op: Any, run: Callable[[], Any], args: Any, kwargs: Any) -> Any:
        """What `run` returns. An op that draws numbers has its packed values already."""
        is_composite, state = not hasattr(op, "overloadpacket"), generator_of(args, kwargs)[0]
        operands = tree_map_only(Tensor, lambda x: self.packed(x.detach()), (args, kwargs))

        def outputs(result: Any, *given: Any) -> list[Tensor]:
            return tensors_in(result) if is_composite else outputs_of(op, result, *given)

        def on(copy: Callable[[Tensor], Tensor]) -> dict[int, Tensor]:
            a, k = tree_map_only(Tensor, lambda x: copy(x) if is_strided(x) else x, operands)
            try:
                return dict(enumerate(outputs(op(*a, **k), a, k)))
            except RuntimeError as error:  # it may need its layout, or its very values
                if is_out_of_gpu_memory(error):
                    raise
                return {}

        before, result = state(), run()
        if torch.equal(before, state()):
            name = op.__name__ if is_composite else str(op.overloadpacket)
            with without_dispatch_modes() if is_composite else nullcontext():
                self._judge(name, outputs(result, args, kwargs), on, tensors_in(operands))
        return result

    def _judge(self, op: str, mine: list[Tensor], on: Rerun, operands: list[Tensor]) -> None:
        """The op alone. Unless it is wrong, it then gets the values of the packed `operands`."""
        differing = {
            at: wanted
            for (at, wanted), got in zip(on(self.packed).items(), mine)
            if is_strided(got) and got.shape == wanted.shape and not same(wanted, got)
        }
        dtypes, terms = [y.dtype for y in mine], max(x.numel() for x in operands)
        tf32 = [torch.float16] * any(may_use_tf32(op, y) for y in mine)  # which has as many bits
        dtypes += tf32

        def on_nudged(nudge: Nudge) -> dict[int, Tensor]:
            return on(lambda x: nudge(x, *dtypes) if rounds(x) else x.clone())

        noise = Noise(differing, on_nudged, operands, dtypes)
        for at, wanted in differing.items():
            got, (usual, drift) = mine[at].detach(), limits(wanted, terms)
            found = beyond(wanted, got, max(usual, min(drift, _MOST_DRIFT)), None)
            wrong, left_open = noise.judge(at, found, coarsest([wanted.dtype, *tf32]))
            if wrong.size:
                self.wrong.append((at, op))
            else:
                self.rounded[op] = max(self.rounded.get(op, (0, 0)), (left_open, got.numel()))
            if self.mends or not wrong.size:
                got.data.copy_(wanted)


class PackedSums(PackedValues):  # type: ignore[no-untyped-call]
    """Quicker, and mostly enough: an op that goes element by element seldom rounds otherwise."""

    spares_pointwise = True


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
        if "out" in kwargs or any(map(why_unvaried, tensors_in(args, kwargs))):
            return fn(*args, **kwargs)
        return self._ops.steadied(fn, partial(fn, *args, **kwargs), args, kwargs)


def _is_fresh(x: Tensor) -> bool:
    """As a new tensor is. Even an offset can change the order of a sum."""
    if not is_strided(x):
        return True
    return x.stride() == _packed_strides(x.shape) and not (
        x.storage_offset() or x.is_conj() or x.is_neg()
    )
