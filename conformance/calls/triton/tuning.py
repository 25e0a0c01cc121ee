"""An autotuned kernel takes the configuration that a run asks for, and nothing is timed."""

import traceback
from typing import Any

from stridecheck.conformance.calls.running.launches import STACK
from stridecheck.conformance.calls.triton.internals import interpreter, triton


def install() -> None:
    triton.runtime.autotuner.Autotuner.run = _run


def _run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """As on a GPU, one that fails a `static_assert` is passed over."""
    launches, name, tuner.nargs = (
        STACK[-1],
        tuner.base_fn.__name__,
        dict(zip(tuner.arg_names, args)),
    )
    pruned = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
    configs = [*{repr(config.kwargs): config for config in pruned}.values()]  # warps change nothing
    launches.configs, first = max(launches.configs, len(configs)), launches.config % len(configs)
    for left, config in zip(reversed(range(len(configs))), configs[first:] + configs[:first]):
        tuner.best_config, given = config, kwargs | config.all_kwargs()
        if len(configs) > 1:
            settings = ", ".join(f"{key}={value}" for key, value in config.kwargs.items())
            launches.chosen[name] = f"{name} is autotuned to {settings}"
        if len(tuner.configs) > 1:
            tuner.pre_hook(tuner.nargs | given, reset_only=True)
        if config.pre_hook:
            config.pre_hook(tuner.nargs | given)
        try:
            return tuner.fn.run(*args, **given)
        except interpreter.InterpreterError as error:
            if not left or "_new_static_assert" not in "".join(traceback.format_exception(error)):
                raise
    return None
