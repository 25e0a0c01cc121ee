"""Show a Follower every op that Python code calls, and change nothing that the code can tell."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, overrides
from torch.compiler import is_compiling

from stridecheck.conformance.explain.follower import Called, Follower, tensors_in
from stridecheck.conformance.explain.roles import Role, name_and_role
from stridecheck.conformance.torch_internals.modes import (
    LOADS_TENSOR,
    RUNS_BACKWARD,
    function_modes,
    hidden,
    is_tracing,
    without_torch_function,
)

_NO_TENSOR = {int, float, bool, torch.Size, torch.dtype, torch.device}


class Following(overrides.TorchFunctionMode):
    """A dispatch mode would see a `reshape` only as its parts, and slow the backward pass."""

    def __init__(self, follower: Follower) -> None:
        super().__init__()
        self._follower = follower

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if is_compiling() or is_tracing():
            return func(*args, **kwargs)
        op, role = name_and_role(func)
        follower, before = self._follower, []
        if role is Role.RESTRIDES:
            with without_torch_function():
                before = [(x, follower.trails.of(x)) for x in tensors_in(args[:1])]
        try:
            result = func(*args, **kwargs)
        except RuntimeError as error:
            with without_torch_function():
                follower.raised(Called(op, role, args, kwargs), error)
            raise
        if result is False and op == "is_contiguous" and len(args) + len(kwargs) == 1:
            with without_torch_function():
                for x in tensors_in(args):
                    follower.denied(x)
        if type(result) in _NO_TENSOR:
            return result
        with without_torch_function():
            may_lose = follower.copies and (role is Role.WRITES or kwargs)
            if may_lose or before or role is Role.MAY_COPY or not _is_usual(result):
                for x, trail in before:
                    follower.restrided(op, x, trail)
                follower.returned(Called(op, role, args, kwargs), result)
        return result

    @contextmanager
    def everywhere(self) -> Iterator[None]:
        """Also in new threads and in backward passes, where a mode would be off."""
        changes: list[tuple[object, str, Callable[..., Any]]] = [
            (threading.Thread, "_bootstrap_inner", self._within),
            (*RUNS_BACKWARD, self._within),
            (torch, "from_numpy", partial(self._shown, "from_numpy")),
            (*LOADS_TENSOR, partial(self._shown, "loading")),
        ]
        with ExitStack() as stack, hidden(self), self:
            for owner, name, around in changes:
                stack.enter_context(
                    patch.object(owner, name, _wrapped(getattr(owner, name), around))
                )
            yield

    def _within(self, call: Callable[[], Any]) -> Any:
        if self in function_modes():
            return call()
        with self:
            return call()

    def _shown(self, op: str, call: Callable[[], Tensor]) -> Tensor:
        """A layout arrives from NumPy, a file or another process, and no mode is told."""
        result = call()
        with without_torch_function():
            self._follower.returned(Called(op, Role.OTHER, (), {}), result)
        return result


def _is_usual(result: Any) -> bool:
    """A quick way past most ops."""
    strided = isinstance(result, Tensor) and result.layout is torch.strided
    return strided and result.dim() < 4 and not result.is_nested and result.is_contiguous()


def _wrapped(function: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return function(*args, **kwargs)
        return around(partial(function, *args, **kwargs))

    return wrapper
