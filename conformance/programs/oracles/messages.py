"""What is asked of eager PyTorch and what it answers, as data that needs no torch."""

from typing import Any, NamedTuple

from stridecheck.reference_impl.layout import Layout
from stridecheck.reference_impl.program import Step


class Placed(NamedTuple):
    """A tensor. Both sides know it, and its storage, by a number."""

    number: int
    storage: int
    layout: Layout
    dtype: str
    bits: tuple[bool, bool]
    is_view: bool


class Question(NamedTuple):
    step: Step
    operands: dict[str, Any]  # each Placed, or a plain value
    memory: dict[int, bytes]  # of their storages
    graph: int | None  # the questions with one number share their tensors, and so their autograd
    nudge: int  # 0, or the seed of a slight change to the values; its negative gives the opposite
    only_packed: bool = False  # since the operands' own layouts make eager fail


class Answer(NamedTuple):
    result: Any = None  # Placed, a plain value, or a tuple of results
    error: Exception | None = None
    operands: tuple[Placed, ...] = ()  # as they now lie
    written: tuple[Placed, ...] = ()
    memory: dict[int, bytes] = {}  # noqa: RUF012  (of the results and of what was written)
    drew: bool = False  # random numbers
