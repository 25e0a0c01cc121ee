"""All that a check asks of a device other than the CPU, but for CUDA's address space.

Such a device works behind the host's back. A kernel's fault shows only when the host waits for it,
and from then on nothing works there until the process ends.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from stridecheck.conformance.refusal_words import is_out_of_gpu_memory
from stridecheck.conformance.torch_internals.modes import gpus_with_a_context
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.trial import Trial

LOST: set[torch.device] = set()
_BY_CUDNN = ("conv", "rnn", "lstm", "gru")
_BY_CUBLAS = ("mm", "matmul", "linear", "einsum", "tensordot", "attention", "rnn", "lstm", "gru")


class DeviceLost(Exception):
    trial: Trial | None = None  # that was being run, unless it was a twin or had other values

    def __init__(self, error: RuntimeError) -> None:
        super().__init__(str(error).strip().partition("\n")[0])
        self.error = error


def started() -> list[torch.device]:
    """The GPUs that this process has used, and is not known to have lost."""
    gpus = (torch.device("cuda", index) for index in gpus_with_a_context())
    return [gpu for gpu in gpus if gpu not in LOST]


def in_use(tensors: Iterable[torch.Tensor]) -> set[torch.device]:
    """A function may move its tensors to a GPU itself."""
    given = {x.device for x in tensors if not x.is_cpu}
    return given | {gpu for gpu in started() if not fault_on([gpu])}


def wait_for(devices: Iterable[torch.device]) -> None:
    """Raises what a kernel has. Only another launch tells that one could not be launched."""
    for device in devices:
        torch.ones(1, device=device)
        if backend := getattr(torch, device.type, None):
            backend.synchronize(*[device] * (device.type != "mps"))


def fault_on(devices: Iterable[torch.device]) -> DeviceLost | None:
    for device in devices:
        try:
            wait_for([device])
        except RuntimeError as error:
            if not is_out_of_gpu_memory(error):
                LOST.add(device)
                return DeviceLost(error)
    return None


@contextmanager
def minding(devices: Collection[torch.device]) -> Iterator[None]:
    """Raises DeviceLost or NotChecked, in place of whatever error the device has led to."""
    try:
        yield
    except RuntimeError as error:
        if lost := fault_on(devices):
            raise lost from None
        if is_out_of_gpu_memory(error):
            raise NotChecked(Reason.NO_GPU_MEMORY()) from None
        raise


def random_state(device: torch.device) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """What reads the state of its generator, and what writes it. Repro scripts copy this."""
    if device.type == "cpu":
        return torch.get_rng_state, torch.set_rng_state
    backend: Any = torch.get_device_module(device)
    return partial(backend.get_rng_state, device), partial(backend.set_rng_state, device=device)


def may_use_tf32(op: str, y: torch.Tensor) -> bool:
    """Whether PyTorch's op of this name may have rounded its operands to 11 bits, to give `y`."""

    def allows(words: Iterable[str], holder: Any, part: str = "") -> bool:
        precision = getattr(getattr(holder, part, holder), "fp32_precision", None)  # from 2.9
        is_on = precision == "tf32" if precision else holder.allow_tf32
        return is_on and any(word in op for word in words)

    cudnn, cublas = torch.backends.cudnn, torch.backends.cuda.matmul
    return (y.is_cuda and y.dtype in (torch.float32, torch.complex64)) and (
        allows(_BY_CUDNN, cudnn, "conv" if "conv" in op else "rnn") or allows(_BY_CUBLAS, cublas)
    )
