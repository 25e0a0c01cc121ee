"""Dynamo takes seconds to import, so nothing here does that, nor imports torch."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import CodeType
from typing import Any

COMPILED_CALL = "torch._dynamo.eval_frame"  # the module whose frame starts one
INDUCTOR = "torch._inductor"
OPTIMIZE = ("torch._dynamo", "optimize")  # what `torch.compile` was before
# The steps from an exported program towards a call, and the compiler whose result each gives.
OF_AN_EXPORT = {
    "export.ExportedProgram.run_decompositions": "export",
    "export.ExportedProgram.module": "export",
    "_inductor.aoti_compile_and_package": "AOTInductor",
    "_inductor.aoti_load_package": "AOTInductor",
}
_NO_LIMIT = 10**9


class Recompiling(ExitStack):
    """A function recompiles for each layout. Past Dynamo's limit it would run uncompiled."""

    _is_lifted = False

    def lift_the_limit(self) -> None:
        """Until this is closed. Any call may be the one that imports Dynamo."""
        if not self._is_lifted and (dynamo := sys.modules.get("torch._dynamo")):
            limits = ("cache_size_limit", "accumulated_cache_size_limit")
            self.enter_context(dynamo.config.patch(dict.fromkeys(limits, _NO_LIMIT)))
            self._is_lifted = True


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
    mode = sys.modules["torch.utils._python_dispatch"].TorchDispatchMode
    allows_modes = hasattr(mode, "ignore_compile_internals")
    return "torch._dynamo" in sys.modules and not allows_modes


def never_compile(code: CodeType) -> None:
    """As Dynamo's `skip_code`, without the seconds that it takes to import."""
    hooks = sys.modules["torch"]._C._dynamo.eval_frame
    if hasattr(hooks, "set_code_exec_strategy"):
        skip = hooks._FrameAction.SKIP
        hooks.set_code_exec_strategy(code, hooks._FrameExecStrategy(skip, skip))
    else:  # before torch 2.7
        hooks.skip_code(code)


def around_compiles(before: Callable[..., None], after: Callable[..., None]) -> None:
    """If Dynamo has been imported, and until it is reset."""
    handler = getattr(sys.modules.get("torch._dynamo.callback"), "callback_handler", None)
    if handler and before not in handler.start_callbacks:
        handler.register_start_callback(before)
        handler.register_end_callback(after)


def graphs_compiled() -> int:
    dynamo = sys.modules.get("torch._dynamo")
    return dynamo.utils.counters["stats"]["unique_graphs"] if dynamo else 0


def skip_guard_timing() -> None:
    """Dynamo flushes the processor's cache to time each compiled function's guards, only to log
    the figure. That is a sixth of a small program's compilation."""
    if guards := sys.modules.get("torch._dynamo.guards"):
        vars(guards)["profile_guard_manager"] = lambda *_: 0.0


def uncompiled(module: Any) -> Any:
    return getattr(module, "_orig_mod", module)


def inductor_settings() -> dict[str, Any]:
    """Those that are plain values."""
    every = import_module(f"{INDUCTOR}.config").get_config_copy()
    return {key: x for key, x in every.items() if isinstance(x, int | float | str)}


def inductor_options(mode: str | None, options: dict[str, Any] | None) -> dict[str, Any]:
    return dict(import_module(INDUCTOR).list_mode_options(mode) if mode else options or {})


def script_for_a_caller(script: Any, frames: int, *args: Any, **kwargs: Any) -> Any:
    """TorchScript looks a class's names up in the frame of its caller, which is further up."""
    return script(*args, **kwargs, _frames_up=frames + 1)


def load_dynamo() -> None:
    """Once for all workers, where a target would import it on first use."""
    import_module("torch._dynamo")
