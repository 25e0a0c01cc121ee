import torch
import torch._dynamo  # meta kernels import it on first use, which is slow

from conformance.interface.target import Target, says_unsupported


def needs_values(error: Exception) -> bool:
    refusals = ("cannot be called on meta tensors", "to be on cpu")  # `tensor_split` reads them
    return says_unsupported(error) or any(words in str(error) for words in refusals)


target = Target(
    library=torch,
    description="Meta tensors, which have layouts and no values",
    context=lambda: torch.device("meta"),
    observers={"values": None},
    unsupported=needs_values,
    freedoms=("overlapping-write", "refusal-of-values"),
)
