"""To the user's code, every tensor is on a GPU. torch's own code, and ours, are told the truth."""

import re
import sys
import threading
import time
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from stridecheck.conformance.calls.state.references import is_users
from stridecheck.conformance.calls.triton.internals import triton, wrap
from stridecheck.conformance.torch_internals.modes import RUNS_BACKWARD, DeviceContext
from stridecheck.conformance.torch_internals.ops import forget_kernel
from stridecheck.reports.gaps import NotChecked, Reason

_CUDA, _CPU = torch.device("cuda", 0), torch.device("cpu")
_PRODUCTS = (torch.mm, torch.bmm, torch.addmm, torch.baddbmm)
_NO_KERNEL = re.compile(
    r"Could not run '(\S+)' with arguments from the 'CPU'|\S+ not implemented for '\w+'"
)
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

    cuda_stream, device = 0, _CUDA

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


def install() -> None:
    _tensors()
    _queries()
    _autocast()
    _version()
    _generator()
    _Redirecting().__enter__()  # type: ignore[no-untyped-call]
    # A mode is off within what it has handed on: a backward pass, a thread, or a custom op.
    wrap(*RUNS_BACKWARD, _redirected)
    wrap(threading.Thread, "run", _redirected)
    wrap(torch.library.Library, "impl", _register)
    wrap(DeviceContext, "__init__", lambda usual, mode, device: usual(mode, _on_cpu(device)))
    limits = {"multiprocessor_count": _GPU.multi_processor_count, "max_num_regs": 2**16}
    limits |= {"max_shared_mem": _GPU.shared_memory_per_block_optin, "warpSize": _GPU.warp_size}
    driver = SimpleNamespace(
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", 90, _GPU.warp_size),
        get_active_torch_device=lambda: _CUDA,
        get_current_device=lambda: 0,
        get_current_stream=lambda *_: 0,
        get_device_interface=lambda: torch.cuda,
        utils=SimpleNamespace(get_device_properties=lambda _: limits),
    )
    triton.runtime.driver.set_active(driver)


def _either(truth: Callable[..., Any], pretence: Callable[..., Any]) -> Any:
    def answer(*args: Any, **kwargs: Any) -> Any:
        return (pretence if is_users(sys._getframe(1)) else truth)(*args, **kwargs)

    return wraps(truth)(answer)


def _unchanged(x: Tensor, *_: Any, **__: Any) -> Tensor:
    return x


def _always(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _tensors() -> None:
    def attribute(truth: Any, value: Any) -> property:
        return property(_either(truth, lambda x: truth(x) if x.is_meta else value))

    for name, value in {"is_cuda": True, "is_cpu": False, "device": _CUDA}.items():
        setattr(Tensor, name, attribute(getattr(Tensor, name).__get__, value))
    Tensor.get_device = _either(Tensor.get_device, _always(0))  # type: ignore[method-assign]
    for name in ("cuda", "pin_memory", "record_stream"):
        setattr(Tensor, name, _unchanged)


def _queries() -> None:
    cuda: Any = torch.cuda
    for module in filter(None, (cuda, getattr(torch, "accelerator", None))):
        for name in _ANSWERS.keys() & vars(module):
            setattr(module, name, _either(getattr(module, name), _always(_ANSWERS[name])))
    cuda.get_rng_state = _either(cuda.get_rng_state, lambda *_, **__: torch.get_rng_state())
    cuda.set_rng_state = _either(
        cuda.set_rng_state, lambda state, *_, **__: torch.set_rng_state(state)
    )
    for name in ("manual_seed", "manual_seed_all"):
        setattr(cuda, name, _either(getattr(cuda, name), torch.default_generator.manual_seed))
    for name in ("range_push", "range_pop", "mark"):
        setattr(cuda.nvtx, name, _always(0))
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
    vars(torch)["is_autocast_enabled"] = _either(enabled, lambda *_: enabled("cpu"))
    for name in ("get_autocast_dtype", "get_autocast_gpu_dtype"):
        vars(torch)[name] = _either(vars(torch)[name], lambda *_: dtype("cpu"))


def _version() -> None:
    release = vars(torch.version).pop("cuda")

    def missing(name: str) -> str | None:
        if name != "cuda":
            raise AttributeError(f"module 'torch.version' has no attribute {name!r}")
        return release or ("12.8" if is_users(sys._getframe(1)) else None)

    vars(torch.version)["__getattr__"] = missing


def _generator() -> None:
    """No mode sees one made."""
    real = torch.Generator

    class StandIn(type(real)):  # type: ignore[misc]
        def __call__(cls, device: Any = _CPU) -> torch.Generator:
            return real(_on_cpu(device))

        def __instancecheck__(cls, x: Any) -> bool:
            return isinstance(x, real)

        def __subclasscheck__(cls, kind: type) -> bool:
            return issubclass(kind, real)

    vars(torch)["Generator"] = StandIn("Generator", (real,), {"__module__": "torch"})


def _on_cpu(x: Any) -> Any:
    return _CPU if isinstance(x, str | torch.device) and str(x).partition(":")[0] == "cuda" else x


class _NoKernel(NotChecked, NotImplementedError):
    pass


class _Redirecting(TorchFunctionMode):
    def __torch_function__(self, fn: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if fn is not torch.device:
            args = map(_on_cpu, args)
            kwargs = {key: _on_cpu(x) for key, x in kwargs.items() if key != "pin_memory"}
            kwargs |= {"device": _CPU} if type(kwargs.get("device")) is int else {}
        if fn is Tensor.to:
            args = (_CPU if at == 1 and type(x) is int else x for at, x in enumerate(args))
        if fn in _PRODUCTS and (dtype := kwargs.pop("out_dtype", None)):  # which only CUDA takes
            args = (x.to(dtype) for x in args)
        try:
            return fn(*args, **kwargs)
        except NotImplementedError as error:
            if not (lacking := _NO_KERNEL.match(str(error))):
                raise
            raise _NoKernel(Reason.NOT_ON_THE_CPU(lacking[1] or lacking[0])) from None


def _redirected(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _Redirecting():
        return function(*args, **kwargs)


_for_cuda: set[tuple[str, str]] = set()


def _register(
    usual: Any, library: Any, op: Any, kernel: Any, dispatch_key: str = "", **more: Any
) -> Any:
    """A custom op's kernel for CUDA takes the place of any for the CPU."""
    key, name = dispatch_key or library.dispatch_key, (library.ns, str(op))
    if (
        library.ns in ("aten", "prims")
        or key not in ("", "CPU", "CUDA", "CompositeExplicitAutograd")
        or not callable(kernel)
        or kernel is torch.library.fallthrough_kernel
    ):
        return usual(library, op, kernel, dispatch_key, **more)
    if key == "CUDA":
        _for_cuda.add(name)
        forget_kernel(library, op, key := "CPU")
    elif key == "CPU" and name in _for_cuda:
        return None
    return usual(library, op, lambda *a, **k: _redirected(kernel, *a, **k), key, **more)
