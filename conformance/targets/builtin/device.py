import torch

from stridecheck.conformance.targets.target import Target, Unavailable
from stridecheck.conformance.targets.unsupported import or_message

is_unsupported = or_message(
    RuntimeError,
    r'"[\w ]+" not implemented for \'\w+\'',  # a dtype with no kernel, before torch 2.8
    "tensor_split expected tensor_indices_or_sections to be on cpu",  # as its docs say
    otherwise=or_message(
        TypeError,
        "Cannot convert a MPS Tensor to float64",
        r"Trying to convert \w+ to the MPS backend",
    ),
)


def target(name: str) -> Target:
    try:
        device = torch.zeros(1, device=name).device
    except Exception as error:
        raise Unavailable(str(error).strip().partition("\n")[0][:160]) from None
    return Target(
        library=torch,
        description=f"PyTorch on the device {name}, op by op",
        context=lambda: torch.device(name),
        unsupported=is_unsupported,
        freedoms=() if device.type == "cpu" else ("overlapping-write", "refusal-of-values"),
        built_on="eager",
        environment={"device": torch.cuda.get_device_name(device)} if device.type == "cuda" else {},
    )
