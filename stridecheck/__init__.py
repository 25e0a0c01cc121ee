"""A differential conformance suite for PyTorch's strided tensors.

pytest imports this package in every project, so each name is loaded only when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stridecheck.conformance.calls.in_process import check_layouts
    from stridecheck.conformance.calls.triton.on_cpu import triton_on_cpu
    from stridecheck.conformance.explain.explaining import explaining
    from stridecheck.conformance.programs.in_process import assert_conforms
    from stridecheck.conformance.targets.shortcuts import backend_target, subclass_target
    from stridecheck.conformance.targets.target import Target, Unavailable
    from stridecheck.reference_impl.explain import explain
    from stridecheck.strategies.public import layouts, programs, shapes

__all__ = [
    "Target",
    "Unavailable",
    "assert_conforms",
    "backend_target",
    "check_layouts",
    "explain",
    "explaining",
    "layouts",
    "programs",
    "shapes",
    "subclass_target",
    "triton_on_cpu",
]

_HOMES = {
    "Target": "conformance.targets.target",
    "Unavailable": "conformance.targets.target",
    "assert_conforms": "conformance.programs.in_process",
    "backend_target": "conformance.targets.shortcuts",
    "check_layouts": "conformance.calls.in_process",
    "explain": "reference_impl.explain",
    "explaining": "conformance.explain.explaining",
    "layouts": "strategies.public",
    "programs": "strategies.public",
    "shapes": "strategies.public",
    "subclass_target": "conformance.targets.shortcuts",
    "triton_on_cpu": "conformance.calls.triton.on_cpu",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"stridecheck.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
