"""The generators as Hypothesis strategies."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from hypothesis import strategies as st

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.layout import Layout, Shape
from stridecheck.reference_impl.program import Program
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.generate import generate
from stridecheck.strategies.patterns import ANY_PATTERN, MAX_RANK, PATTERNS, draw_layout, draw_shape
from stridecheck.strategies.selection import choose_vocabulary

T = TypeVar("T")


def _choices(draw: st.DrawFn) -> Choices:
    return Choices(lambda n: draw(st.integers(0, n - 1)) if n > 1 else 0)


def drawn_with(make: Callable[[Choices], T]) -> st.SearchStrategy[T]:
    return st.composite(lambda draw: make(_choices(draw)))()


def shapes(*, min_rank: int = 0, max_rank: int = MAX_RANK) -> st.SearchStrategy[Shape]:
    """Small shapes, with sizes of 0 and 1 among them, and now and then one from 17 to 70.

    >>> from hypothesis import find
    >>> from stridecheck import shapes
    >>> len(find(shapes(min_rank=2, max_rank=2), lambda shape: True))
    2
    """
    if not 0 <= min_rank <= max_rank:
        raise ValueError(f"no rank is from {min_rank} to {max_rank}")
    return drawn_with(lambda choose: draw_shape(choose, range(min_rank, max_rank + 1)))


def layouts(
    shape: Sequence[int] | st.SearchStrategy[Shape] | None = None,
    *,
    patterns: Collection[str] = ANY_PATTERN,
) -> st.SearchStrategy[Layout]:
    """Sizes, strides and an offset: `torch.arange(layout.extent).as_strided(*layout)`.

    >>> import torch
    >>> from hypothesis import given, settings
    >>> from stridecheck import layouts
    >>> @settings(deadline=None)
    ... @given(layouts((2, 3)))
    ... def test_doubling(layout):
    ...     x = torch.arange(layout.extent).as_strided(*layout)
    ...     assert torch.equal(x + x, 2 * x.contiguous())
    >>> test_doubling()
    """
    if not patterns or not set(patterns) <= set(PATTERNS):
        raise ValueError(f"patterns must be some of {', '.join(PATTERNS)}")
    if shape is None:
        shape = shapes()
    sizes = shape if isinstance(shape, st.SearchStrategy) else st.just(tuple(shape))
    return st.composite(lambda draw: draw_layout(_choices(draw), draw(sizes), tuple(patterns)))()


def programs(
    *,
    ops: Collection[str] | None = None,
    dtypes: Collection[str] | None = None,
    whole: bool = False,
) -> st.SearchStrategy[Program]:
    """Programs of up to 12 steps. With `whole`, they suit a compiler: only a last step raises.

    >>> from hypothesis import find
    >>> from stridecheck import programs
    >>> find(programs(ops=["t"]), lambda program: program.body).body[-1].op
    't'
    """
    vocabulary = choose_vocabulary(ops, (), dtypes)
    if ops and vocabulary.unmodelled:
        raise BadInput(f"{vocabulary.unmodelled[0]} has no rule, so only a search can draw it")
    return drawn_with(lambda choose: generate(choose, vocabulary, whole).program)
