"""A custom op's fake tells `torch.compile` of its results. Repro scripts copy what is here."""

from typing import Any

import torch

from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.tensors import is_strided
from stridecheck.conformance.torch_internals.ops import OpOverload, fake_of
from stridecheck.conformance.torch_internals.trees import tensors_in


def is_custom(op: Any) -> bool:
    pytorchs = "aten prim prims profiler inductor mkl mkldnn onednn quantized c10d _c10d_functional"
    return str(op).partition(".")[0] not in pytorchs.split()


def misdescribed(
    results: list[torch.Tensor], fakes: list[torch.Tensor]
) -> tuple[str, str, str] | None:
    """The kind of fault, and what the op and its fake give."""

    def denies(claimed: Any, real: int) -> bool:
        return isinstance(claimed, int) and claimed != real  # a symbol depends on the values

    if len(results) != len(fakes):
        return "shape", f"{len(results)} tensors", f"{len(fakes)} tensors"
    for y, fake in (pair for pair in zip(results, fakes) if is_strided(pair[0])):
        truth, claim = (
            f"shape {tuple(x.shape)}, strides {x.stride()}, {x.dtype}" for x in (y, fake)
        )
        if (fake.dim(), fake.dtype) != (y.dim(), y.dtype) or any(map(denies, fake.shape, y.shape)):
            return "shape", truth, claim
        used = [dim for dim, size in enumerate(y.shape) if size > 1 and y.numel()]
        if any(denies(fake.stride(dim), y.stride(dim)) for dim in used):
            return "stride", truth, claim
    return None


class Faking(Steady):  # type: ignore[no-untyped-call]
    """Holds each custom op to its fake, but for those within another, which no compiler sees."""

    asks_fakes = True

    def __init__(self, fill: int = 1) -> None:
        super().__init__(fill)
        self.misfakes: dict[str, tuple[str, str, str]] = {}  # by the op's name
        self.fake_errors: dict[str, Exception] = {}

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        is_other = isinstance(op, OpOverload) and op.namespace != "aten"  # as few are
        if not (self.asks_fakes and plain and is_other and is_custom(op)):
            return super().run(op, args, kwargs, plain)
        try:
            fake = fake_of(op, *args, **kwargs)
        except Exception as error:
            fake = error
        self.asks_fakes = False
        try:
            result = super().run(op, args, kwargs, plain)
        finally:
            self.asks_fakes = True
        name = str(op).removesuffix(".default").replace(".", "::", 1)
        if isinstance(fake, Exception):
            self.fake_errors.setdefault(name, fake)
            self.misfakes.setdefault(name, ("raises", "", f"{type(fake).__name__}: {fake}"))
        elif fault := misdescribed(tensors_in(result), tensors_in(fake)):
            self.misfakes.setdefault(name, fault)
        return result
