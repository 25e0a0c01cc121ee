"""What torch is in the midst of, and the places where it can be watched."""

from contextlib import AbstractContextManager
from functools import wraps
from typing import Any
from unittest.mock import patch

import torch
from torch.jit._builtins import _register_builtin
from torch.jit._trace import TracerWarning
from torch.utils import _python_dispatch
from torch.utils._device import DeviceContext
from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["DeviceContext", "TorchDispatchMode", "TracerWarning"]

_overrides: Any = torch.overrides
dispatch_mode = _python_dispatch._get_current_dispatch_mode
without_dispatch_modes = _python_dispatch._disable_current_modes
function_modes = _overrides._get_current_function_mode_stack
without_function_mode = _overrides._pop_mode_temporarily
without_torch_function = torch._C.DisableTorchFunction

is_tracing, is_transforming = torch._C._get_tracing_state, torch._C._are_functorch_transforms_active
is_profiling, is_forward_ad_on = torch._C._autograd._profiler_enabled, torch._C._is_fwd_grad_enabled

# The modules in which an op is a Python function.
WRAP_OPS = ("torch._tensor", "torch.overrides", "torch.functional", "torch.nn.functional")
# A module, and the name of its function.
RUNS_BACKWARD = (torch.autograd, "_engine_run_backward")
LOADS_TENSOR = (torch._utils, "_rebuild_tensor")
OPENS_CHECKPOINT = (torch.serialization, "_open_zipfile_writer")


def hidden(mode: Any) -> AbstractContextManager[Any]:
    """Attention layers leave their fast path, which has other strides, if they see a mode."""
    usual = _overrides.has_torch_function

    @wraps(usual)
    def has_torch_function(operands: Any) -> Any:
        if torch.compiler.is_compiling() or function_modes()[-1:] != [mode]:
            return usual(operands)
        with without_function_mode():
            return usual(operands)

    # Or TorchScript would try to compile it.
    _register_builtin(has_torch_function, "aten::has_torch_function")
    return patch.object(_overrides, "has_torch_function", has_torch_function)


def gpus_with_a_context() -> list[int]:
    """Asking makes none, and does not start CUDA."""
    count = len(torch.cuda.default_generators)
    return [index for index in range(count) if vars(torch._C)["_cuda_hasPrimaryContext"](index)]


def is_in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1
