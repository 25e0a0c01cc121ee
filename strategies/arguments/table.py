"""The table of argument generators: one for each op of the reference, and for some others."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stridecheck.reference_impl.registry import Form
from stridecheck.strategies.draft import Draft


class Call(NamedTuple):
    """Arguments as the reference takes them. The program generator chooses how to spell them."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    forms: tuple[Form, ...] | None = None

    def only(self, *forms: Form) -> "Call":
        """These arguments fit only some of the op's forms."""
        return self._replace(forms=forms)


def call(*args: Any, **kwargs: Any) -> Call:
    return Call(args, kwargs)


Generator = Callable[[Draft], Call]

GENERATORS: dict[str, Generator] = {}
WEIGHTS: dict[str, int] = {}


def arguments(*ops: str, weight: int = 1) -> Callable[[Generator], Generator]:
    """Register a generator. An op with more ways to go wrong deserves a greater `weight`."""

    def register(generator: Generator) -> Generator:
        for op in ops:
            GENERATORS[op] = generator
            WEIGHTS[op] = weight
        return generator

    return register
