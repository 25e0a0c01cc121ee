"""Compiled functions have no frame to show their arguments, so they are given one."""

import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType
from typing import Any

import torch

APPLY_IS_NATIVE = type(torch.autograd.Function.apply) is BuiltinFunctionType  # from torch 2.14
_NOT_EXTENSIONS = {"torch", "numpy", "None", *sys.stdlib_module_names}


def is_native(thing: Any) -> bool:
    """Whether it is from a C++ extension."""
    is_built_in = type(thing) is BuiltinFunctionType
    return is_built_in and str(thing.__module__).partition(".")[0] not in _NOT_EXTENSIONS


def call_native(native: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return native(*args, **kwargs)


class Framed(partial[Any]):
    """Stands in for a native function, and is like it in all else."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.args[0], name)

    def __reduce__(self) -> Any:
        return self.args[0].__reduce__()


def frame_scripted_functions() -> None:
    call = torch.jit.ScriptFunction.__call__

    def __call__(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(self, *args, **kwargs)

    torch.jit.ScriptFunction.__call__ = __call__  # type: ignore[method-assign, assignment]
