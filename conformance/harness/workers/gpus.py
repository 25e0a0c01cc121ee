"""Workers on GPUs: there is one for each, and it sees its own as the first."""

import os
import sys

VISIBLE = "CUDA_VISIBLE_DEVICES"


def is_on_a_gpu() -> bool:
    return "torch" in sys.modules and bool(sys.modules["torch"].cuda.is_initialized())


def orders_of_gpus() -> tuple[str, ...]:
    """A value of VISIBLE for each worker, if this one has started CUDA. Code that names a later GPU
    must get that one, and a finding may not repeat on another model."""
    if not is_on_a_gpu():
        return ()
    cuda = sys.modules["torch"].cuda
    every = range(cuda.device_count())
    names = os.environ.get(VISIBLE, ",".join(map(str, every))).split(",")[: len(every)]
    is_bound = any(map(cuda.memory_reserved, every[1:])) or cuda.current_device()
    turns = [0] if is_bound or len({*map(cuda.get_device_name, every)}) > 1 else every
    return tuple(",".join(names[at:] + names[:at]) for at in turns)
