"""A compiled function recompiles for each layout. Past Dynamo's limit it would run uncompiled."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import CodeType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_NO_LIMIT = 10**9


def recompiling() -> AbstractContextManager[Any]:
    limits = dict.fromkeys(("cache_size_limit", "accumulated_cache_size_limit"), _NO_LIMIT)
    dynamo = sys.modules.get("torch._dynamo")
    return dynamo.config.patch(limits) if dynamo else nullcontext()


@contextmanager
def forgetting_graphs() -> Iterator[None]:
    """Or the caller's next recompilation would meet the limit."""
    before = graphs_compiled()
    try:
        yield
    finally:
        if graphs_compiled() > before:
            sys.modules["torch._dynamo"].reset()


def may_run_uncompiled() -> bool:
    """In an older torch, Dynamo stands aside for any dispatch mode."""
    allows_modes = hasattr(TorchDispatchMode, "ignore_compile_internals")
    return "torch._dynamo" in sys.modules and not allows_modes


def never_compile(code: CodeType) -> None:
    """As Dynamo's `skip_code`, without the seconds that it takes to import."""
    hooks: Any = torch._C._dynamo.eval_frame
    if hasattr(hooks, "set_code_exec_strategy"):
        skip = hooks._FrameAction.SKIP
        hooks.set_code_exec_strategy(code, hooks._FrameExecStrategy(skip, skip))
    else:  # before torch 2.7
        hooks.skip_code(code)


def graphs_compiled() -> int:
    dynamo = sys.modules.get("torch._dynamo")
    return dynamo.utils.counters["stats"]["unique_graphs"] if dynamo else 0
