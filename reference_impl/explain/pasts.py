"""Where each tensor's layout came from, so that a refusal can name the steps in its way."""

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from stridecheck.reference_impl.explain.seams import Trail
from stridecheck.reference_impl.explain.spelling import last_link
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.strided import Tensor


@dataclass(frozen=True, eq=False)
class Origin:
    """A step. It has no code if a tensor was handed to us."""

    line: int | None = None
    code: str = ""
    node: ast.expr | None = None

    def __str__(self) -> str:
        return f"line {self.line}: " * bool(self.line) + (last_link(self.node) or self.code)


@dataclass(frozen=True, eq=False)
class _Past:
    origin: Origin
    trail: Trail[Origin]
    before: "_Past | None"  # of the operand that the layout came from


class Pasts:
    def __init__(self) -> None:
        self._pasts: dict[Tensor, _Past] = {}

    def note(self, origin: Origin, x: Tensor, operands: Sequence[Any]) -> None:
        """`x` is a view of an operand, a new tensor in the order of one, or neither."""
        if x in self._pasts and self._pasts[x].trail.layout == x.layout:
            return
        for operand in (each for each in operands if type(each) is Tensor):
            past = self._pasts[operand]
            is_view = operand.storage is x.storage and operand.dtype.itemsize == x.dtype.itemsize
            trail = (
                past.trail.viewed(origin, x.layout) if is_view else past.trail.followed(x.layout)
            )
            if trail:
                self._pasts[x] = _Past(origin, trail, past)
                return
        self._pasts[x] = _Past(origin, Trail.made_by(origin, x.layout), None)

    def causes_of_seams(self, x: Tensor, shape: Shape) -> list[str]:
        return _in_words(self._pasts[x].trail.in_the_way_of(shape))

    def causes_of_lack(self, x: Tensor, lacks: Callable[[Layout], set[str]]) -> list[str]:
        """For each thing that its layout lacks, the step since which that has been so."""
        past, origins = self._pasts[x], []
        lacking = lacks(x.layout)
        while lacking:
            still = lacking & lacks(past.before.trail.layout) if past.before else set()
            origins += [past.origin] * (still != lacking)
            past, lacking = past.before or past, still
        return _in_words(origins)


def _in_words(origins: Iterable[Origin]) -> list[str]:
    steps = dict.fromkeys(str(origin) for origin in origins if origin.code)
    return [
        f"{'Also in the way' if at else 'The cause'} is {step}" for at, step in enumerate(steps)
    ]
