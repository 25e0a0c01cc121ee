import torch

from stridecheck.conformance.targets.target import Target

target = Target(
    library=torch,
    description="PyTorch on the CPU, op by op. Agreeing with it is what validates the reference",
    not_promised=(),
    unsupported=lambda error: False,
)
