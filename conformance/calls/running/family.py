"""The calls of a function whose arguments are a function of sizes."""

import inspect
import random
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from math import inf, prod
from typing import Any

import numpy
import torch

from stridecheck.conformance.calls.running.call import Call, check_parts
from stridecheck.conformance.calls.running.naming import digest, name_of, portrait, settings_of
from stridecheck.conformance.calls.running.options import read_options
from stridecheck.conformance.calls.running.steady import Steady
from stridecheck.conformance.refusal_words import is_out_of_gpu_memory
from stridecheck.conformance.torch_internals.trees import tensors_in
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.sizes import MOST_LISTED, PRIMES, Sizes
from stridecheck.strategies.calls.trial import CallKey

_ELEMENTS = 2**18  # in a tensor, unless it is large at any sizes
_ACCESSES = 1000  # by interpreted kernels in one run, unless the sizes are small


class CannotBeMade(Exception):
    """The function of sizes has raised its `__cause__`."""


def call_of(fn: Any, args: Any, kwargs: Any = None, options: Any = None) -> "Call | Family":
    return (Family if callable(args) else Call)(fn, args, kwargs, options)


class Family:
    def __init__(self, fn: Any, make: Callable[..., Any], kwargs: Any, options: Any) -> None:
        check_parts(fn, (), kwargs, options)
        self._seed = read_options(options or {}).seed
        try:
            parameters = inspect.signature(make).parameters
        except ValueError:
            raise BadInput(
                f"args must name each of its sizes, and {name_of(make)} does not"
            ) from None
        for name, parameter in parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise BadInput(f"args must name each of its sizes, and not take *{name}")
            if not 0 < len(listed_by(parameter.default)) <= MOST_LISTED:
                raise BadInput(f"the default of {name} must list from 1 to {MOST_LISTED} values")
        self.fn, self.name, self._make, self._rest = fn, name_of(fn), make, (kwargs, options)
        self._values = values_of(make)

    def key(self, home: str = "") -> CallKey:
        kwargs = [(name, portrait(x, home)) for name, x in (self._rest[0] or {}).items()]
        listed = {name: tuple(values) for name, values in self._values.items()}
        settings = [settings_of(each, home) for each in (self.fn, self._make)]
        arguments = digest(portrait(self._make, home), listed, kwargs, settings)
        return CallKey(
            self.name, digest(portrait(self.fn, home)), arguments, (), listed, self._seed
        )

    def at(self, sizes: Sizes) -> Call | None:
        """None if it has no such sizes. Raises CannotBeMade and NotChecked."""
        given = self._values
        if [name for name, _ in sizes] != [*given] or not all(
            text in given[name] if given[name] else text.isdecimal() for name, text in sizes
        ):
            return None
        drawn, least, most = [int(text) for name, text in sizes if not given[name]], _Bounded(), inf
        if max(drawn, default=0) > PRIMES[-1]:
            with suppress(CannotBeMade):
                self._arguments(tuple((n, text if given[n] else "1") for n, text in sizes), least)
            most = _ELEMENTS + 4 * least.largest
        args = self._arguments(sizes, _Bounded(most))
        if not isinstance(args, tuple | list):
            raise BadInput(f"args must return a tuple, as in (x,), not a {type(args).__name__}")
        call = Call(self.fn, args, *self._rest)
        call.is_drawn, call.most_accesses = bool(sizes), _ACCESSES if most < inf else inf
        call.remake = lambda sizes: self._arguments(sizes, _Bounded())
        call.is_chosen = min(drawn, default=3) > 2  # one tie may be all of a tiny result
        return call

    def _arguments(self, sizes: Sizes, bounded: "_Bounded") -> Any:
        """If making them starts CUDA, it was too early to seed that."""
        gpus = torch.cuda.default_generators
        try:
            with _random_state_kept(), bounded:
                args = made_at(self._make, sizes)
        except NotChecked:
            raise
        except Exception as error:
            if is_out_of_gpu_memory(error):
                raise NotChecked(Reason.NO_GPU_MEMORY()) from None
            raise CannotBeMade from error
        for generator in (new := torch.cuda.default_generators[len(gpus) :]):
            generator.manual_seed(generator.initial_seed())
        return self._arguments(sizes, bounded) if new else args


def listed_by(default: Any) -> Collection[Any]:
    if isinstance(default, set | frozenset):
        return sorted(default, key=repr)
    return default if isinstance(default, tuple | list | range) else [default]


def values_of(make: Callable[..., Any]) -> dict[str, dict[str, Any]]:
    """What each parameter's default lists, by its text."""
    found: dict[str, dict[str, Any]] = {}
    for name, parameter in inspect.signature(make).parameters.items():
        found[name], default = {}, parameter.default
        for at, value in enumerate(() if default is parameter.empty else listed_by(default)):
            text = getattr(value, "__name__", None) or repr(value)
            is_plain = len(text) <= 40 and " at 0x" not in text and text not in found[name]
            found[name][text if is_plain else f"{name}[{at}]"] = value
    return found


def values_at(make: Callable[..., Any], sizes: Sizes) -> dict[str, Any]:
    listed = values_of(make)
    return {name: listed[name][text] if listed[name] else int(text) for name, text in sizes}


def made_at(make: Callable[..., Any], sizes: Sizes) -> Any:
    """The same arguments every time, with other values at other sizes. Repro scripts copy this."""
    seed = zlib.crc32(ascii(sizes).encode())
    torch.default_generator.manual_seed(seed)
    for generator in torch.cuda.default_generators:  # none, until CUDA is in use
        generator.manual_seed(seed)
    random.seed(seed)
    numpy.random.seed(seed)
    bound = inspect.signature(make).bind_partial()
    bound.arguments.update(values_at(make, sizes))
    return make(*bound.args, **bound.kwargs)


@contextmanager
def _random_state_kept() -> Iterator[None]:
    pythons, numpys = random.getstate(), numpy.random.get_state()
    devices = range(len(torch.cuda.default_generators))
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        random.setstate(pythons)
        numpy.random.set_state(numpys)


class _Bounded(Steady):  # type: ignore[no-untyped-call]
    """Stops a tensor that is too large, if it can before its memory is taken."""

    def __init__(self, most: float = inf) -> None:
        super().__init__()
        self._most, self.largest = most, 0

    def run(self, op: Any, args: Any, kwargs: Any, plain: bool) -> Any:
        shapes = (x for x in args if isinstance(x, list) and all(type(n) is int for n in x))
        if op.is_view or max(map(prod, shapes), default=0) <= self._most:
            result = super().run(op, args, kwargs, plain)
            self.largest = max([self.largest, *(x.numel() for x in tensors_in(result))])
            if self.largest <= self._most:
                return result
        raise NotChecked(Reason.TOO_MANY_ELEMENTS(f"{self._most:,}"))
