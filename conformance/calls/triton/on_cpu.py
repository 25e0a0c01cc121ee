"""Turn Triton's interpreter on. It cannot be turned off again."""

import os
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from stridecheck.conformance.calls.running.launches import STACK
from stridecheck.reference_impl.errors import BadInput

_OLDEST = (3, 4)


def triton_on_cpu(*, bounds: bool = True) -> None:
    """From now on, Triton kernels and other code for CUDA run on the CPU in this process.

    Call it before Triton is imported. To your code, every tensor is then on "cuda". A kernel that
    reaches outside a tensor raises IndexError, unless `bounds` is False.

    >>> import stridecheck, torch
    >>> stridecheck.triton_on_cpu()
    >>> torch.ones(2, device="cuda").is_cuda
    True
    """
    try:
        turn_on(bounds)
    except BadInput as bad:
        raise ValueError(str(bad)) from None


def turn_on(bounds: bool) -> None:
    if not find_spec("triton"):
        raise BadInput("Triton is not installed: pip install triton")
    if _is_compiling():
        raise BadInput(
            "Triton has been imported already, perhaps by torch.compile or transformers; "
            "call triton_on_cpu() before that, or start with TRITON_INTERPRET=1"
        )
    os.environ["TRITON_INTERPRET"] = "1"
    if not _mend():
        raise BadInput(f"Triton must be 3.4 or later, not {import_module('triton').__version__}")
    _pretend()
    STACK[0].bounds = bounds


def is_on() -> bool:
    return bool(_pretend.cache_info().currsize)


def is_interpreting() -> bool:
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes")


def mend_if_interpreting() -> None:
    """With the variable alone, a check needs right arithmetic and bounds all the same."""
    if is_interpreting() and find_spec("triton") and not _is_compiling():
        _mend()


def _is_compiling() -> bool:
    """Triton reads the variable when its own functions are defined."""
    language = sys.modules.get("triton.language")
    return language is not None and type(language.cdiv).__name__ != "InterpretedFunction"


@cache
def _mend() -> bool:
    if tuple(map(int, import_module("triton").__version__.split(".")[:2])) < _OLDEST:
        return False
    for part in ("floats", "language", "libdevice", "pointers", "launching", "tuning"):
        import_module(f"{__package__}.{part}").install()
    return True


@cache
def _pretend() -> None:
    import_module(f"{__package__}.as_cuda").install()
