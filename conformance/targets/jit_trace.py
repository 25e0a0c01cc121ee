from copy import deepcopy

import torch

from conformance.target import Function, Target
from conformance.targets._tracing import declines


def traced(program: Function) -> Function:
    def call(*inputs: torch.Tensor) -> object:
        # Tracing runs the program, so it gets copies. They keep their strides and sharing.
        graph = torch.jit.trace(program, deepcopy(inputs), check_trace=False)  # type: ignore[no-untyped-call]
        return graph(*inputs)

    return call


target = Target(
    library=torch,
    description="torch.jit.trace",
    compile=traced,
    unsupported=lambda error: declines(error) or "output from traced functions" in str(error),
    freedoms=("overlapping-write",),
    timeout=20,
)
