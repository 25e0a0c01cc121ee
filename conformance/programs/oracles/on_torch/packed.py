"""A step on packed copies of its operands. Autograd follows the copies, there and back."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stridecheck.conformance.programs.oracles.on_torch.world import contents
from stridecheck.conformance.rounding.nudges import nudged_widely
from stridecheck.conformance.rounding.precision import Precision
from stridecheck.conformance.rounding.tensors import coarsest, is_inexact
from stridecheck.conformance.torch_internals.tensors import version_of
from stridecheck.conformance.torch_internals.trees import tensors_in
from stridecheck.reference_impl.program import Step
from stridecheck.reference_impl.registry import stem

Call = Callable[[dict[str, Any]], Any]
_CHOOSES = re.compile("sort|topk|kthvalue|median|mode|max|min")  # among equals, if there are any
_APART = 1024  # the ratio of two nudges. A smooth result follows it, and a jump does not.


class Packed(NamedTuple):
    result: Any
    written: dict[str, Tensor]  # the copies that the step changed

    @property
    def outputs(self) -> list[Tensor]:
        return [*tensors_in(self.result), *self.written.values()]


def packed(x: Any) -> Any:
    return x.clone(memory_format=torch.contiguous_format) if isinstance(x, Tensor) else x


def on_copies(call: Call, scope: dict[str, Any]) -> Packed:
    """Some ops write without counting a version, as `batch_norm` does to its statistics."""
    made = {id(x): packed(x) for x in scope.values()}
    copies = {name: made[id(x)] for name, x in scope.items()}
    before = {name: _state(x) for name, x in copies.items() if isinstance(x, Tensor)}
    result = call(copies)
    return Packed(result, {n: copies[n] for n, old in before.items() if _state(copies[n]) != old})


def _state(x: Tensor) -> tuple[int, bytes]:
    return version_of(x), contents(x.untyped_storage())


def nudged_outputs(
    step: Step, call: Call, scope: dict[str, Any], plain: Packed, nudge: int
) -> list[Tensor]:
    """The outputs as they might be on a target that rounds otherwise and breaks ties otherwise.

    Both sides have the same operands, so a jump such as `floor`'s is no excuse, and is not kept.
    """
    chooses = bool(_CHOOSES.search(stem(step.op))) and ("stable", True) not in step.kwargs
    tensors = {id(x): x for x in tensors_in(scope)}
    wanted = max(coarsest([x.dtype]).nudge for x in tensors.values())
    large = max(wanted, _APART * Precision.of("float64").nudge)

    def outputs(size: float) -> list[Tensor]:
        made = {
            key: nudged_widely(x.to(_widest(x)), size, nudge, at)
            if is_inexact(x) or (chooses and at == 0)
            else packed(x)
            for at, (key, x) in enumerate(tensors.items())
        }
        copies = {name: made.get(id(x), x) for name, x in scope.items()}
        return Packed(call(copies), {name: copies[name] for name in plain.written}).outputs

    try:
        runs = list(zip(plain.outputs, *map(outputs, (0, large / _APART, large)), strict=True))
    except (RuntimeError, IndexError, ValueError):  # it may need these very values or dtypes
        return plain.outputs
    return [_blend(each, wanted / large, chooses) for each in runs]


def _blend(runs: tuple[Tensor, ...], share: float, chooses: bool) -> Tensor:
    """One output: as it is, and in the widest dtype with no nudge, a small one and a large one."""
    x, still, near, far = runs
    if not x.shape == still.shape == near.shape == far.shape:
        return x
    if not is_inexact(x):
        return far if chooses and far.dtype == torch.int64 else x
    unseen = coarsest([x.dtype]).eps * still.abs()  # a long sum drifts in the widest dtype too
    smooth = (near - still).abs() <= unseen.maximum((far - still).abs() / 8)
    blend = far.to(x.dtype, copy=True)  # so that a gradient goes to the winner of a tie
    blend.data.copy_(torch.where(smooth, still + (far - still) * share, x).detach())
    return blend


def _widest(x: Tensor) -> torch.dtype:
    return torch.complex128 if x.is_complex() else torch.float64
