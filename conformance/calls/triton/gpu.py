"""The GPU that `torch.cuda` and Triton's driver describe to the user's code."""

import sys
import time
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch

from stridecheck.conformance.calls.state.references import is_users
from stridecheck.conformance.calls.triton.internals import triton, wrap

CUDA = torch.device("cuda", 0)


# Few processors, so that a persistent kernel loops; little memory, so that huge tests are skipped.
_GPU = SimpleNamespace(
    name="NVIDIA GPU, interpreted on the CPU",
    major=9,
    minor=0,
    multi_processor_count=4,
    total_memory=2**33,
    warp_size=32,
    L2_cache_size=2**25,
    max_threads_per_multi_processor=2048,
    regs_per_multiprocessor=2**16,
    shared_memory_per_block_optin=227 * 2**10,
    shared_memory_per_multiprocessor=228 * 2**10,
)


class _Idle:
    """A stream, an event or a guard, with nothing to wait for."""

    cuda_stream, device = 0, CUDA

    def __init__(self, *_: Any, **__: Any) -> None:
        self.record()

    def __enter__(self) -> "_Idle":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def record(self, *_: Any) -> "_Idle":
        self._time = time.perf_counter()
        return self

    def elapsed_time(self, end: "_Idle") -> float:
        return 1000 * (end._time - self._time)

    query = wait = wait_stream = wait_event = record_event = synchronize = record


_ANSWERS: dict[str, Any] = {
    **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), True),
    **dict.fromkeys(("init", "synchronize", "set_device", "set_stream", "empty_cache")),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated", "ipc_collect")),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved"), 0),
    **dict.fromkeys(("current_device", "current_device_index"), 0),
    **dict.fromkeys(("current_stream", "default_stream"), _Idle()),
    "is_current_stream_capturing": False,
    "device_count": 1,
    "current_accelerator": torch.device("cuda"),
    "get_device_capability": (_GPU.major, _GPU.minor),
    "get_device_name": _GPU.name,
    "get_device_properties": _GPU,
    "mem_get_info": (_GPU.total_memory, _GPU.total_memory),
}


def either(truth: Callable[..., Any], pretence: Callable[..., Any]) -> Any:
    def answer(*args: Any, **kwargs: Any) -> Any:
        return (pretence if is_users(sys._getframe(1)) else truth)(*args, **kwargs)

    return wraps(truth)(answer)


def always(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _queries() -> None:
    cuda: Any = torch.cuda
    for module in filter(None, (cuda, getattr(torch, "accelerator", None))):
        for name in _ANSWERS.keys() & vars(module):
            setattr(module, name, either(getattr(module, name), always(_ANSWERS[name])))
    cuda.get_rng_state = either(cuda.get_rng_state, lambda *_, **__: torch.get_rng_state())
    cuda.set_rng_state = either(
        cuda.set_rng_state, lambda state, *_, **__: torch.set_rng_state(state)
    )
    for name in ("manual_seed", "manual_seed_all"):
        setattr(cuda, name, either(getattr(cuda, name), torch.default_generator.manual_seed))
    for name in ("range_push", "range_pop", "mark"):
        setattr(cuda.nvtx, name, always(0))
    for kind in (cuda.Stream, cuda.Event, cuda.StreamContext, cuda.device, cuda.device_of):
        kind.__new__ = lambda *_, **__: _Idle()


def _autocast() -> None:
    """The CPU's stands in."""

    def start(
        usual: Any, mode: Any, device_type: str, dtype: Any = None, *more: Any, **options: Any
    ) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        usual(mode, device_type, dtype, *more, **options)

    wrap(torch.autocast, "__init__", start)
    for name in ("custom_fwd", "custom_bwd"):
        wrap(
            torch.amp,
            name,
            lambda usual, *args, **given: usual(*args, **given | {"device_type": "cpu"}),
        )
    enabled, dtype = torch.is_autocast_enabled, torch.get_autocast_dtype
    vars(torch)["is_autocast_enabled"] = either(enabled, lambda *_: enabled("cpu"))
    for name in ("get_autocast_dtype", "get_autocast_gpu_dtype"):
        vars(torch)[name] = either(vars(torch)[name], lambda *_: dtype("cpu"))


def _version() -> None:
    release = vars(torch.version).pop("cuda")

    def missing(name: str) -> str | None:
        if name != "cuda":
            raise AttributeError(f"module 'torch.version' has no attribute {name!r}")
        return release or ("12.8" if is_users(sys._getframe(1)) else None)

    vars(torch.version)["__getattr__"] = missing


def _driver() -> None:
    limits = {"multiprocessor_count": _GPU.multi_processor_count, "max_num_regs": 2**16}
    limits |= {"max_shared_mem": _GPU.shared_memory_per_block_optin, "warpSize": _GPU.warp_size}
    driver = SimpleNamespace(
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", 90, _GPU.warp_size),
        get_active_torch_device=lambda: CUDA,
        get_current_device=lambda: 0,
        get_current_stream=lambda *_: 0,
        get_device_interface=lambda: torch.cuda,
        utils=SimpleNamespace(get_device_properties=lambda _: limits),
    )
    triton.runtime.driver.set_active(driver)


def install() -> None:
    _queries()
    _autocast()
    _version()
    _driver()
