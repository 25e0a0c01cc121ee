"""Triton's own names, as they are from 3.4 to 3.9, and how we wrap them."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

triton: Any = import_module("triton")
tl: Any = import_module("triton.language")
interpreter: Any = import_module("triton.runtime.interpreter")
Builder, Handle = interpreter.InterpreterBuilder, interpreter.TensorHandle


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """It is given the function that it replaces, and then that one's arguments."""
    usual = getattr(owner, name)
    setattr(owner, name, wraps(usual)(lambda *args, **kwargs: wrapper(usual, *args, **kwargs)))
