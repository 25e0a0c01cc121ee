"""What the `torch.compile` targets have in common."""

import torch

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.tracing import declines
from stridecheck.conformance.torch_internals.dynamo import graphs_compiled, load_dynamo


def compiled_with(backend: str | Function, dynamic: bool, description: str) -> Target:
    load_dynamo()
    symbolic = dynamic or None  # None is the default, which turns symbolic on a second call

    def compiled(program: Function) -> Function:
        # Without these two, Dynamo runs eager after some recompiles or at a graph break.
        torch.compiler.reset()
        return torch.compile(program, backend=backend, dynamic=symbolic, fullgraph=True)

    return Target(
        library=torch,
        description=description,
        compile=compiled,
        proof=graphs_compiled,
        unsupported=declines,
        freedoms=("overlapping-write",),
    )
