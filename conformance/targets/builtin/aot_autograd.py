from dataclasses import replace

import torch
from torch._dynamo.backends.common import aot_autograd

from stridecheck.conformance.targets.builtin import functionalize
from stridecheck.conformance.targets.dynamo import compiled_with
from stridecheck.conformance.targets.target import Function


def passing(graph: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Function:
    """Unlike aot_eager, it leaves a write to an input to be copied back after the graph."""
    function: Function = aot_autograd(fw_compiler=lambda part, _: part.forward)(graph, inputs)
    return function


target = replace(
    compiled_with(passing, False, "AOTAutograd with its defaults, as a custom back end gets it"),
    stand_in=functionalize.target,
    built_on="aot_eager",
)
