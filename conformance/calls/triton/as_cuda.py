"""To the user's code, every tensor is on a GPU. torch's own code, and ours, are told the truth."""

import re
import threading
import warnings
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from stridecheck.conformance.calls.state.references import is_theirs
from stridecheck.conformance.calls.triton import gpu
from stridecheck.conformance.calls.triton.gpu import CUDA, always, either
from stridecheck.conformance.calls.triton.internals import wrap
from stridecheck.conformance.torch_internals.modes import RUNS_BACKWARD, DeviceContext
from stridecheck.conformance.torch_internals.ops import CustomOpDef, forget_kernel
from stridecheck.reports.gaps import NotChecked, Reason

_CPU = torch.device("cpu")
_PRODUCTS = (torch.mm, torch.bmm, torch.addmm, torch.baddbmm)
_KEYS = ("", "CPU", "CUDA", "CompositeExplicitAutograd")
_NO_KERNEL = re.compile(
    r"Could not run '(\S+)' with arguments from the 'CPU'|\S+ not implemented for '\w+'"
)


def install() -> None:
    _tensors()
    gpu.install()
    _generator()
    _Redirecting().__enter__()  # type: ignore[no-untyped-call]
    # A mode is off within what it has handed on: a backward pass, a thread, or a custom op.
    wrap(*RUNS_BACKWARD, _redirected)
    wrap(threading.Thread, "run", _redirected)
    wrap(torch.library.Library, "impl", _register)
    wrap(DeviceContext, "__init__", lambda usual, mode, device: usual(mode, _on_cpu(device)))


def _unchanged(x: Tensor, *_: Any, **__: Any) -> Tensor:
    return x


def _tensors() -> None:
    def attribute(truth: Any, value: Any) -> property:
        return property(either(truth, lambda x: truth(x) if x.is_meta else value))

    for name, value in {"is_cuda": True, "is_cpu": False, "device": CUDA}.items():
        setattr(Tensor, name, attribute(getattr(Tensor, name).__get__, value))
    Tensor.get_device = either(Tensor.get_device, always(0))  # type: ignore[method-assign]
    for name in ("cuda", "pin_memory", "record_stream"):
        setattr(Tensor, name, _unchanged)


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
    home = str(getattr(kernel, "__module__", None))
    is_torchs = not is_theirs(home) and home not in ("torch.library", CustomOpDef.__module__)
    if is_torchs or kernel is torch.library.fallthrough_kernel or key not in _KEYS:
        return usual(library, op, kernel, dispatch_key, **more)
    if key == "CUDA":
        _for_cuda.add(name)
        forget_kernel(library, op, key := "CPU")
    elif key == "CPU" and name in _for_cuda:
        return None
    with warnings.catch_warnings(action="ignore"):  # that a kernel is overridden
        return usual(library, op, lambda *a, **k: _redirected(kernel, *a, **k), key, **more)
