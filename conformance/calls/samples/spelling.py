"""Write a sample as one line of plain torch, with a name for each of its tensors."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, resolve_name

from stridecheck.conformance.calls.running.naming import positional_names
from stridecheck.conformance.tensors import is_strided, packed
from stridecheck.conformance.torch_internals.opinfo import Sample
from stridecheck.conformance.torch_internals.ops import operator_of, schema_of
from stridecheck.conformance.torch_internals.trees import tree_map_only


class Unspellable(Exception):
    """The sample holds something that a script could not write out."""


class Spelled(NamedTuple):
    function: str
    arguments: tuple[str, ...]
    tensors: dict[str, Tensor]

    @property
    def expression(self) -> str:
        owner, _, member = self.function.partition("torch.Tensor.")
        first, *rest = self.arguments
        if owner or first not in self.tensors:
            return f"{self.function}({', '.join(self.arguments)})"
        if member.endswith(".__get__"):
            return f"{first}.{member.removesuffix('.__get__')}"
        return f"{first}.{member}({', '.join(rest)})"

    @property
    def source(self) -> str:
        return f"lambda {', '.join(self.tensors)}: {self.expression}"

    def compiled(self) -> Callable[..., Any]:
        """It counts as PyTorch's own code, which is all that it calls."""
        fn: Callable[..., Any] = eval(self.source, {"torch": torch, "__name__": "torch"})
        fn.__name__ = self.function.removesuffix(".default").rpartition(".")[2]
        return fn

    def with_out(self, outs: list[Tensor], several: bool) -> "Spelled":
        named = {f"out{at}": x for at, x in enumerate(outs)} if several else {"out": outs[0]}
        out = f"out=({', '.join(named)},)" if several else "out=out"
        return Spelled(self.function, (*self.arguments, out), self.tensors | named)


def spell(fn: Any, sample: Sample) -> Spelled:
    """An entry's function may be a wrapper. Then it is run, to see which call gives its result."""
    if not (name := _plain_name(fn)):
        with _LastCall() as calls:
            args, kwargs = _copies(sample)
            result = fn(*args, **kwargs)
        fn, sample = calls.giving(result)
        if not (name := _plain_name(fn)):
            raise Unspellable
    tensors: dict[str, Tensor] = {}
    names = _parameters(fn, name, sample.args)
    arguments = [literal(value, each, tensors) for each, value in zip(names, sample.args)]
    arguments += [f"{key}={literal(value, key, tensors)}" for key, value in sample.kwargs.items()]
    return Spelled(name, tuple(arguments), tensors)


def literal(value: Any, name: str, tensors: dict[str, Tensor]) -> str:
    """A tensor is given a name like `name`, and is put among the `tensors`."""
    if isinstance(value, Tensor):
        if not is_strided(value):
            raise Unspellable
        name += "_" * (name in tensors)
        tensors[name] = packed(value).requires_grad_(value.requires_grad)
        return name
    if isinstance(value, list | tuple):
        items = ", ".join(literal(item, f"{name}_{at}", tensors) for at, item in enumerate(value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not isfinite(value):
        return f"float('{value}')"
    if isinstance(value, torch.device) or (name == "device" and isinstance(value, str)):
        return "None"  # which is the target's
    plain = (bool, int, float, complex, str, slice, type(None), type(...))
    if type(value) in plain or isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        return repr(value)
    raise Unspellable


def _plain_name(fn: Any) -> str | None:
    own = getattr(fn, "__name__", "")
    names = [f"torch.ops.{fn}"] if operator_of(fn) else [f"torch.{own}", f"torch.Tensor.{own}"]
    with suppress(TypeError):
        names.insert(0, resolve_name(fn) or "")
    for name in (*names, f"torch.nn.functional.{own}"):
        with suppress(Exception):
            if eval(name, {"torch": torch}) == fn:
                return name
    return None


def _parameters(fn: Any, name: str, args: tuple[Any, ...]) -> list[str]:
    """A built-in function has no signature, but its ATen op has."""
    names = positional_names(fn, len(args))
    if any("[" in each for each in names):
        names = next(_aten_parameters(name, args), [f"arg{at}" for at in range(len(args))])
    return ["input", *names[1:]] if names and isinstance(args[0], Tensor) else names


def _aten_parameters(name: str, args: tuple[Any, ...]) -> Iterator[list[str]]:
    path = name.removeprefix("torch.").removeprefix("Tensor.").removeprefix("nn.functional.")
    op: Any = getattr(torch.ops.aten, path.replace(".", "_"), None)
    for overload in getattr(op, "overloads", list)():
        specs = schema_of(getattr(op, overload)).arguments[: len(args)]
        fits = all("Tensor" in str(s.type) for s, x in zip(specs, args) if isinstance(x, Tensor))
        if fits and len(specs) == len(args):
            yield [spec.name for spec in specs]


def _copies(sample: Any) -> Any:
    def copy(x: Tensor) -> Tensor:
        return x.detach().clone().requires_grad_(x.requires_grad)

    return tree_map_only(Tensor, copy, tuple(sample))


class _LastCall(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[Any, Any, Sample]] = []

    def __torch_function__(self, fn: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before = Sample(*_copies((args, kwargs or {})))
        result = fn(*args, **kwargs or {})
        self._calls.append((result, fn, before))
        return result

    def giving(self, result: Any) -> tuple[Any, Sample]:
        for made, fn, sample in reversed(self._calls):
            if made is result:
                return fn, sample
        raise Unspellable
