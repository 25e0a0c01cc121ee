import torch

from conformance.interface.target import Target, Unavailable, says_unsupported


def is_unsupported(error: Exception) -> bool:
    refusals = ("not implemented for", "not supported", "doesn't support", "does not support")
    documented = ("to be on cpu",)  # where `tensor_split` takes its positions from
    return says_unsupported(error) or any(words in str(error) for words in refusals + documented)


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
        environment={"device": torch.cuda.get_device_name(device)} if device.type == "cuda" else {},
    )
