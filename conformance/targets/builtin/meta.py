import torch

from stridecheck.conformance.targets.target import Target
from stridecheck.conformance.targets.unsupported import or_message
from stridecheck.conformance.torch_internals.dynamo import load_dynamo

needs_values = or_message(
    RuntimeError,
    r"Tensor.item\(\) cannot be called on meta tensors",
    "tensor_split expected tensor_indices_or_sections to be on cpu",
)

load_dynamo()
target = Target(
    library=torch,
    description="Meta tensors, which have layouts and no values",
    context=lambda: torch.device("meta"),
    observers={"values": None},
    unsupported=needs_values,
    freedoms=("overlapping-write", "refusal-of-values"),
)
