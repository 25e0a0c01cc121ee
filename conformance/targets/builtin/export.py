import torch

from stridecheck.conformance.targets.builtin import functionalize
from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.tracing import copies_of, declines
from stridecheck.conformance.torch_internals.dynamo import load_dynamo


def exported(program: Function) -> Function:
    class Module(torch.nn.Module):
        def forward(self, *inputs: torch.Tensor) -> object:
            return program(*inputs)

    def call(*inputs: torch.Tensor) -> object:
        # An exported program is promised only for its examples' layouts, so export each time.
        graph = torch.export.export(Module(), copies_of(inputs)).run_decompositions()
        return graph.module()(*inputs)

    return call


load_dynamo()
target = Target(
    library=torch,
    description="torch.export, run after decomposition",
    compile=exported,
    stand_in=functionalize.target,
    unsupported=declines,
    freedoms=("overlapping-write",),
)
