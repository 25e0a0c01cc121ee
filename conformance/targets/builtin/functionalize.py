import torch

from stridecheck.conformance.targets.target import Function, Target
from stridecheck.conformance.targets.tracing import declines
from stridecheck.conformance.torch_internals.tensors import is_functional


def functionalized(program: Function) -> Function:
    def witnessed(*inputs: torch.Tensor) -> object:
        assert all(map(is_functional, inputs))
        return program(*inputs)

    function: Function = torch.func.functionalize(witnessed)
    return function


target = Target(
    library=torch,
    description="torch.func.functionalize, which turns mutations into pure ops",
    compile=functionalized,
    unsupported=declines,
    freedoms=("overlapping-write",),
    timeout=10,
)
