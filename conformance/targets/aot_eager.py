from dataclasses import replace

from conformance.targets import functionalize
from conformance.targets._dynamo import compiled_with

target = replace(
    compiled_with("aot_eager", False, "torch.compile up to AOTAutograd, with eager kernels"),
    stand_in=functionalize.target,
)
