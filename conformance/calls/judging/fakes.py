"""A custom op's fake tells `torch.compile` the sizes and strides of its results."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from stridecheck.conformance.calls.running.call import Call
from stridecheck.conformance.calls.running.results import parts
from stridecheck.conformance.calls.running.runs import Outcome, Place
from stridecheck.conformance.torch_internals.ops import fake_of, operator_of


def is_custom_op(fn: Any) -> bool:
    op = operator_of(fn)
    return op is not None and not str(op).startswith(("aten.", "prims."))


def fake_results(call: Call, arguments: Mapping[str, Tensor]) -> dict[str, Any]:
    args, kwargs = call.arguments(arguments)
    return dict(parts(fake_of(call.fn, *args, **kwargs), "result"))


def misdescribed(fakes: Mapping[str, Any], real: Outcome) -> tuple[str, str, str, str] | None:
    """A result's name, the kind of fault, and what the op and its fake give."""
    for name, strides in real.strides.items():
        y, fake = real.parts[Place("result", name)], fakes.get(name)
        truth = f"shape {tuple(y.shape)}, strides {strides}, {y.dtype}"
        if not isinstance(fake, Tensor):
            return name, "shape", truth, "no tensor"
        claim = f"shape {tuple(fake.shape)}, strides {fake.stride()}, {fake.dtype}"
        if (fake.dim(), fake.dtype) != (y.dim(), y.dtype) or any(map(_denies, fake.shape, y.shape)):
            return name, "shape", truth, claim
        used = [dim for dim, size in enumerate(y.shape) if size > 1 and y.numel()]
        if any(_denies(fake.stride(dim), strides[dim]) for dim in used):
            return name, "stride", truth, claim
    return None


def _denies(claimed: Any, real: int) -> bool:
    """A size that depends on the values is a symbol, and claims nothing."""
    return isinstance(claimed, int) and claimed != real
