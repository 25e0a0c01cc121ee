from dataclasses import replace

from conformance.interface.dynamo import compiled_with
from conformance.targets import functionalize

target = replace(
    compiled_with("aot_eager", False, "torch.compile up to AOTAutograd, with eager kernels"),
    stand_in=functionalize.target,
)
