"""Which programs make which calls of each rule.

The rules are pure. So a mutant can only show in a program that makes a call which the mutant
answers differently, and trying a call costs a thousandth of running a program.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from benchmarks.mutants.rules import caches, rewrite
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.trace import record

_PROGRAMS_PER_CALL = 4


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    outcome: str  # the result, or the class of the error
    programs: list[int]


def calls_made(
    rules: Mapping[str, FunctionType], programs: Sequence[Program]
) -> dict[str, list[Call]]:
    seen: dict[str, dict[Any, Call]] = {name: {} for name in rules}
    originals = {
        name: FunctionType(f.__code__, f.__globals__, name, f.__defaults__)
        for name, f in rules.items()
    }

    def noted(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            call = seen[name].get(key := (args, *kwargs.items()))
        except TypeError:  # a list or a slice
            call = seen[name].get(key := repr(key))
        if call is None:
            call = Call(args, kwargs, _outcome(originals[name], args, kwargs), [])
            seen[name][key] = call
        if len(call.programs) < _PROGRAMS_PER_CALL and at not in call.programs:
            call.programs.append(at)
        return originals[name](*args, **kwargs)

    for name, function in rules.items():
        function.__globals__["_noted"] = noted
        rewrite(function, f"def spy(*args, **kwargs): return _noted({name!r}, args, kwargs)")
    remembering = caches()
    for at in range(len(programs)):
        _clear(remembering)
        record(programs[at])
    _clear(remembering)
    for name, function in rules.items():
        original = originals[name]
        function.__code__, function.__defaults__ = original.__code__, original.__defaults__
    return {name: list(calls.values()) for name, calls in seen.items()}


def affected(function: FunctionType, calls: Sequence[Call]) -> Iterator[int]:
    """The programs with a call that `function` now answers differently."""
    given: set[int] = set()
    for args, kwargs, outcome, programs in calls:
        if _outcome(function, args, kwargs) != outcome:
            yield from [at for at in programs if at not in given]
            given.update(programs)


def _clear(remembering: Sequence[Any]) -> None:
    for cached in remembering:
        cached.cache_clear()


def _outcome(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    try:
        return repr(function(*args, **kwargs))  # as 2.0 == 2, though it is no size
    except Exception as error:
        return type(error).__name__
