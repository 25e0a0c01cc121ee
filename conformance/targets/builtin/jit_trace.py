import warnings
from typing import Any

import torch

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.tracing import copies_of, declines
from stridecheck.conformance.targets.unsupported import or_message
from stridecheck.conformance.torch_internals.modes import TracerWarning


def traced(program: Function) -> Function:
    graphs: dict[str, Any] = {}

    def call(*inputs: torch.Tensor) -> object:
        # A trace is tied to its examples, so it is used again only for inputs just like them.
        layouts = [
            (x.shape, x.stride(), x.storage_offset(), x.dtype, x.is_conj(), x.is_neg())
            for x in inputs
        ]
        pairs = [
            (x is y, x.untyped_storage() is y.untyped_storage()) for x in inputs for y in inputs
        ]
        if (examples := repr((layouts, pairs))) not in graphs:
            # After a warning, the trace may be wrong.
            with warnings.catch_warnings(action="error", category=TracerWarning):
                # Tracing runs the program, so it gets copies.
                graphs[examples] = torch.jit.trace(program, copies_of(inputs), check_trace=False)  # type: ignore[no-untyped-call]
        return graphs[examples](*inputs)

    return call


def warned(error: Exception) -> bool:
    return isinstance(error.__cause__ or error, TracerWarning) or declines(error)


cannot_trace = or_message(
    RuntimeError,
    "Only tensors, lists, tuples of tensors, or dictionary of tensors can be output",
    "The traced function didn't return any values",
    "Unsupported value kind: UInt",  # a constant past the range of int64
    otherwise=warned,
)


target = Target(
    library=torch,
    description="torch.jit.trace",
    compile=traced,
    runs=2,  # the executor profiles a graph's first run, and optimises it for the second
    unsupported=cannot_trace,
    freedoms=("overlapping-write",),
    timeout=20,
)
