from dataclasses import replace

from stridecheck.conformance.targets.builtin import functionalize
from stridecheck.conformance.targets.dynamo import compiled_with

target = replace(
    compiled_with("aot_eager", False, "torch.compile up to AOTAutograd, with eager kernels"),
    stand_in=functionalize.target,
)
