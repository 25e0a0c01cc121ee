import warnings
from copy import deepcopy

import torch
from torch.jit._trace import TracerWarning

from conformance.interface.target import Function, Target
from conformance.interface.tracing import declines


def traced(program: Function) -> Function:
    def call(*inputs: torch.Tensor) -> object:
        # Tracing runs the program, so it gets copies. They keep their strides and sharing.
        with warnings.catch_warnings():
            warnings.simplefilter("error", TracerWarning)  # its word that the trace may be wrong
            graph = torch.jit.trace(program, deepcopy(inputs), check_trace=False)  # type: ignore[no-untyped-call]
        return graph(*inputs)

    return call


def cannot_trace(error: Exception) -> bool:
    refusals = ("output from traced functions", "didn't return any values")
    no_tensors = any(words in str(error) for words in refusals)
    warned = isinstance(error.__cause__ or error, TracerWarning)
    return warned or no_tensors or declines(error)


target = Target(
    library=torch,
    description="torch.jit.trace",
    compile=traced,
    unsupported=cannot_trace,
    freedoms=("overlapping-write",),
    timeout=20,
)
