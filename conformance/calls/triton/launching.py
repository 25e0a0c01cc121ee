"""Launch a kernel as the compiler's runtime would, and tell its errors from the interpreter's."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from types import SimpleNamespace
from typing import Any

import numpy as np
from torch import Tensor

from stridecheck.conformance.calls.state.references import is_users
from stridecheck.conformance.calls.triton import pointers
from stridecheck.conformance.calls.triton.internals import Builder, interpreter, tl, triton, wrap
from stridecheck.conformance.calls.triton.language import scalar
from stridecheck.conformance.tensors import has_memory
from stridecheck.conformance.torch_internals.modes import (
    without_dispatch_modes,
    without_torch_function,
)
from stridecheck.reports.gaps import NotChecked, Reason

_parameters: dict[int, str] = {}  # of the kernel that is being launched, by their addresses


def install() -> None:
    wrap(interpreter.GridExecutor, "__call__", _launch)
    wrap(interpreter, "_implicit_cvt", _argument)
    interpreter.InterpretedFunction.warmup = lambda kernel, *_, **__: _Compiled(kernel)


class _Compiled:
    """A wrapper may size its grid by what the compiled kernel uses."""

    n_regs, n_spills, metadata = 32, 0, SimpleNamespace(shared=1024)

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def __getitem__(self, grid: Any) -> Any:
        return self._kernel[grid]

    def _init_handles(self) -> None:
        pass


def _launch(usual: Any, executor: Any, *args: Any, **kwargs: Any) -> Any:
    given, grid = dict(zip(executor.arg_names, args)) | kwargs, executor.grid
    if any(isinstance(x, Tensor) and not has_memory(x) for x in given.values()):
        return None  # the fake of a `triton_op` is its own body
    # A grid's function gets plain values, and may return a list.
    executor.grid = lambda converted: tuple(grid(converted | given) if callable(grid) else grid)
    types = inspect.get_annotations(executor.fn)
    typed = [
        _typed(x, types.get(name)) for name, x in zip(chain(executor.arg_names, repeat("")), args)
    ]
    named = {name: _typed(x, types.get(name)) for name, x in kwargs.items()}
    for name, x in reversed(given.items()):
        leaves = (getattr(each, "base", each) for each in (x if isinstance(x, tuple) else [x]))
        _parameters.update({t.data_ptr(): name for t in leaves if isinstance(t, Tensor)})
    try:
        with (
            without_dispatch_modes(),
            without_torch_function(),
            _unwatched(),
            np.errstate(all="ignore"),
        ):
            return usual(executor, *typed, **named)
    except interpreter.InterpreterError as error:
        raise _explained(error) from error.__cause__
    finally:
        executor.grid = grid
        pointers.regions.clear()
        _parameters.clear()


@contextmanager
def _unwatched() -> Iterator[None]:
    """Recording a test's calls would see each of the interpreter's, and slow it down."""
    if not inspect.isfunction(watch := sys.getprofile()):  # no other sort could be put back
        yield
        return
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(watch)


def _typed(x: Any, annotation: Any) -> Any:
    """As in `stride: tl.int64`."""
    dtype = (
        getattr(tl, annotation.rpartition(".")[2], None)
        if isinstance(annotation, str)
        else annotation
    )
    return scalar(x, dtype) if isinstance(dtype, tl.dtype) and type(x) in (int, float) else x


def _argument(usual: Any, x: Any) -> Any:
    if isinstance(x, bool | float):
        return scalar(x, tl.int1 if isinstance(x, bool) else tl.float32)
    if isinstance(x, int):
        return scalar(
            x, tl.int32 if -(2**31) <= x < 2**31 else tl.int64 if x < 2**63 else tl.uint64
        )
    converted = usual(x)
    if isinstance(base := x.base if isinstance(x, triton.runtime.jit.TensorWrapper) else x, Tensor):
        tag = pointers.tagged(_parameters.get(base.data_ptr(), "a tensor"), base)
        converted.handle.data += np.uint64(tag)
    return converted


def _explained(error: BaseException) -> BaseException:
    """What fails in the interpreter's own code, or for want of it, may well run on a GPU."""
    cause: Any = error
    while isinstance(cause, interpreter.InterpreterError) and cause.__cause__:
        cause = cause.__cause__
    if isinstance(cause, NotChecked | pointers.OutOfBounds):
        return cause
    frames = [*traceback.walk_tb(cause.__traceback__)]
    home = frames[-1][0].f_globals["__name__"]
    is_inside = home == interpreter.__name__ or home.startswith(("numpy", "stridecheck"))
    is_lacking = isinstance(cause, AttributeError) and isinstance(cause.obj, Builder | int | float)
    if (is_inside and not isinstance(cause, AssertionError)) or is_lacking:
        places = [f" ({f.f_code.co_filename}:{line})" for f, line in frames if is_users(f)]
        what = str(cause).removesuffix(" not supported in interpreter mode")
        return NotChecked(Reason.NOT_INTERPRETED(what + "".join(places[-1:])))
    return error
