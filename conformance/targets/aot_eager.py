from dataclasses import replace

from stridecheck.conformance.interface.dynamo import compiled_with
from stridecheck.conformance.targets import functionalize

target = replace(
    compiled_with("aot_eager", False, "torch.compile up to AOTAutograd, with eager kernels"),
    stand_in=functionalize.target,
)
