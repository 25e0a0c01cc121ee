"""Workers on GPUs: there is one for each, and it sees its own as the first."""

import os
import sys

VISIBLE = "CUDA_VISIBLE_DEVICES"
# Without this, just asking whether there is a GPU spoils CUDA for every later fork.
ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


def is_on_a_gpu() -> bool:
    """That CUDA has started says too little: Dynamo starts it for any function."""
    if "torch" not in sys.modules:
        return False
    from stridecheck.conformance.torch_internals.modes import gpus_with_a_context

    return bool(gpus_with_a_context())


def orders_of_gpus() -> tuple[str, ...]:
    """A value of VISIBLE for each worker, if this one has used a GPU. Code that names a later GPU
    must get that one, and a finding may not repeat on another model."""
    if not is_on_a_gpu():
        return ()
    cuda = sys.modules["torch"].cuda
    every = range(cuda.device_count())
    names = os.environ.get(VISIBLE, ",".join(map(str, every))).split(",")[: len(every)]
    is_bound = any(map(cuda.memory_reserved, every[1:])) or cuda.current_device()
    turns = [0] if is_bound or len({*map(cuda.get_device_name, every)}) > 1 else every
    return tuple(",".join(names[at:] + names[:at]) for at in turns)
