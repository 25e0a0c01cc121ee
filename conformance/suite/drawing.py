"""Hypothesis draws a test's programs."""

import zlib
from collections.abc import Iterator
from hashlib import shake_128
from struct import unpack

import hypothesis
from hypothesis import strategies as st

from stridecheck.conformance.programs.modes.programs import ProgramChecker
from stridecheck.conformance.programs.search.sources import AT_FIRST, reach_at
from stridecheck.reference_impl.program import Program
from stridecheck.strategies.choices import Choices
from stridecheck.strategies.vocabulary import Vocabulary

_CHOICES = 256  # in one draw, of two bytes each; a draw for each would take most of the time
_BLOCK = st.binary(min_size=2 * _CHOICES, max_size=2 * _CHOICES)


def drawn(
    checker: ProgramChecker,
    vocabulary: Vocabulary,
    mixed: bool,
    examples: int,
    seed: int,
    label: str,
) -> list[Program]:
    """They all differ. Each `label` has its own."""
    programs: dict[str, Program] = {}
    own_seed = zlib.crc32(label.encode()) + (seed << 32)

    @st.composite
    def program(draw: st.DrawFn) -> Program:
        choose = _choices(draw, own_seed)
        return checker.generate(choose, vocabulary, mixed, reach_at(choose.below(AT_FIRST))).program

    @hypothesis.seed(own_seed)
    @hypothesis.settings(
        max_examples=examples,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        derandomize=False,
        database=None,
        deadline=None,
    )
    @hypothesis.given(program())
    def keep(drawn: Program) -> None:
        hypothesis.assume(repr(drawn) not in programs)
        programs[repr(drawn)] = drawn

    if (vocabulary.unmodelled if mixed else vocabulary.ops) and vocabulary.dtypes:
        keep()
    return list(programs.values())


def _choices(draw: st.DrawFn, salt: int) -> Choices:
    """Hypothesis favours zeros and repeats parts of its examples, which would give a few plain
    programs many times over. So each block is hashed together with those before it."""

    def numbers() -> Iterator[int]:
        block = str(salt).encode()
        while True:
            block = shake_128(block + draw(_BLOCK)).digest(2 * _CHOICES)
            yield from unpack(f"<{_CHOICES}H", block)

    take = numbers().__next__
    return Choices(lambda n: take() * n >> 16)
