"""Make a recorded call again in another process. Repro scripts copy these functions."""

import contextlib
import importlib.util
import os
import pkgutil
import sys
import types
from collections.abc import Mapping, Sequence
from typing import Any
from unittest import mock

import torch


def modes_now() -> dict[str, Any]:
    """What `with_modes` takes."""
    kinds = ("cpu", "cuda", "xpu", "mps", "hpu", "xla", "mtia", "maia", "ipu", "privateuseone")
    casting = []
    for kind in kinds:
        with contextlib.suppress(RuntimeError):  # this torch has no autocast for it
            casting += [torch.device(kind).type] * torch.is_autocast_enabled(kind)
    return {
        "grad": torch.is_grad_enabled(),
        "inference": torch.is_inference_mode_enabled(),
        "autocast": {kind: torch.get_autocast_dtype(kind) for kind in casting},
        "dtype": torch.get_default_dtype(),
        "device": torch.get_default_device(),
    }


def with_modes(modes: dict[str, Any]) -> contextlib.ExitStack:
    """As things were where the test made its call."""
    with contextlib.ExitStack() as stack:
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(modes["dtype"])
        stack.enter_context(torch.inference_mode(modes["inference"]))
        stack.enter_context(torch.set_grad_enabled(modes["grad"]))
        for kind, dtype in modes["autocast"].items():
            stack.enter_context(torch.autocast(kind, dtype))
        if modes["device"].type != "cpu":
            stack.enter_context(modes["device"])
        return stack.pop_all()


def with_patches(
    patches: Sequence[tuple[str, Any, Any, str]], strings: Mapping[str, str]
) -> contextlib.ExitStack:
    """Each has an object or a dict of the package's, an attribute or a key, and then its value or
    that value's name in `strings`."""
    with contextlib.ExitStack() as stack:
        for place, key, value, name in patches:
            if name and name not in strings:
                continue
            owner, value = pkgutil.resolve_name(place), strings[name] if name else value
            if isinstance(owner, dict):
                stack.enter_context(mock.patch.dict(owner, {key: value}))
            else:
                stack.enter_context(mock.patch.object(owner, key, value, create=True))
        return stack.pop_all()


def unset_among(variables: Sequence[str]) -> list[str]:
    """Without one of them, a pass says nothing of the bug."""
    if unset := [name for name in variables if name not in os.environ]:
        print("Not set, though the test had them:", *unset, file=sys.stderr, flush=True)
    return unset


def import_tests(files: Sequence[tuple[str, str]]) -> None:
    """They may set the package up. One that cannot be imported without pytest is left out."""
    for name, file in files:
        if getattr(sys.modules.get(name), "__file__", None) == file:
            continue
        top = name.partition(".")[0]
        if top not in sys.modules and not importlib.util.find_spec(top):
            sys.modules[top] = types.ModuleType(top)  # a name of pytest's making
        spec: Any = importlib.util.spec_from_file_location(name, file)
        with contextlib.suppress(BaseException), torch.enable_grad():  # which it may turn off
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
