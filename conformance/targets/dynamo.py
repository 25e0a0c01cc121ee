"""What the `torch.compile` targets have in common."""

import torch
import torch._dynamo
from torch._dynamo.utils import counters

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.tracing import declines


def compiled_with(backend: str | Function, dynamic: bool, description: str) -> Target:
    symbolic = dynamic or None  # None is the default, which turns symbolic on a second call

    def compiled(program: Function) -> Function:
        # Without these two, Dynamo runs eager after some recompiles or at a graph break.
        torch._dynamo.reset()
        return torch.compile(program, backend=backend, dynamic=symbolic, fullgraph=True)

    return Target(
        library=torch,
        description=description,
        compile=compiled,
        proof=lambda: counters["stats"]["unique_graphs"],
        unsupported=declines,
        freedoms=("overlapping-write",),
    )
