"""Read the Python that people write in bug reports. It is never executed.

`source` finds the code in the text. `calls`, `statements` and `expressions` walk it, folding plain
values and handing ops to `library`, which writes steps on a `tape`. `boundary` makes a Program.
"""

import ast
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from stridecheck.reference_impl.errors import BadInput, NoValues
from stridecheck.reference_impl.limits import MAX_STEPS
from stridecheck.reference_impl.program.beyond import Beyond
from stridecheck.reference_impl.program.data import Program
from stridecheck.reference_impl.program.dry_run import DryRun, Rules, Sketch, with_few_values
from stridecheck.reference_impl.program.parser import boundary
from stridecheck.reference_impl.program.parser.autograd import mentions_a_leaf
from stridecheck.reference_impl.program.parser.calls import Reader
from stridecheck.reference_impl.program.parser.random_values import SHUFFLES
from stridecheck.reference_impl.program.parser.source import Misread, syntax_tree
from stridecheck.reference_impl.program.parser.tape import Draw, Entry, Tape

__all__ = ["parse", "parse_each_shuffle", "parse_steps"]


class Reading(NamedTuple):
    program: Program
    has_random_values: bool
    notes: tuple[str, ...]  # what the source says and the program leaves out


def parse(source: str, origin: str = "<case>", *, beyond: Beyond | None = None) -> Program:
    """The program that `source` spells. Anything else is a BadInput with `origin` and a line."""
    return next(parse_each_shuffle(source, origin, beyond)).program


def parse_each_shuffle(source: str, origin: str, beyond: Beyond | None) -> Iterator[Reading]:
    """One order of the numbers that replace random values may hide a bug, so there are several."""
    first = _parse(source, origin, beyond, Draw())
    # Large whole numbers would saturate many an op that has no rule.
    fractions = first.has_random_values and not first.program.is_modelled
    yield _parse(source, origin, beyond, Draw(0, fractions)) if fractions else first
    for shuffle in range(1, SHUFFLES) if first.has_random_values else ():
        yield _parse(source, origin, beyond, Draw(shuffle, fractions))


def _parse(source: str, origin: str, beyond: Beyond | None, draw: Draw) -> Reading:
    def attempt() -> Reading:
        tape = _read(tree, Tape(DryRun(beyond, gradients), marks, draw))
        if not marks.compiles and boundary.goes_on_after_the_call(tape):  # which is only a helper
            tape = _read(tree, Tape(DryRun(beyond, gradients), boundary.Marks(), draw))
        try:
            return Reading(boundary.assemble(tape), tape.has_random_values, tuple(tape.notes))
        except BadInput as error:
            raise Misread(tape.line, str(error)) from None

    try:
        with _collector_paused():
            tree, nodes = syntax_tree(source)
            marks = boundary.find_marks(nodes)
            gradients = any(map(mentions_a_leaf, nodes))
            loops = any(type(node) in (ast.For, ast.comprehension) for node in nodes)
            return with_few_values(attempt, MAX_STEPS if loops else source.count("\n"))
    except Misread as error:
        raise BadInput(f"{origin}:{error.line}: {error}") from None


def parse_steps(source: str, origin: str, extra_rules: Rules, most_values: int) -> list[Entry]:
    """Every step in the order that it runs, with no boundary and no limit on sizes."""

    def attempt() -> list[Entry]:
        tapes.append(Tape(Sketch(extra_rules), boundary.Marks(), Draw()))
        return boundary.named_entries(_read(tree, tapes[-1]))

    tapes: list[Tape] = []
    try:
        tree, _ = syntax_tree(source)
        return with_few_values(attempt, source.count("\n"), most_values)
    except Misread as error:
        raise BadInput(f"{origin}:{error.line}: {error}") from None
    except NoValues:
        raise BadInput(
            f"{origin}:{tapes[-1].line}: this depends on values, and those of random or very large"
            " tensors are not tracked"
        ) from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """All that is built here stays alive, so looking for garbage only slows a long case down."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _read(tree: ast.Module, tape: Tape) -> Tape:
    try:
        Reader(tape).module(tree)
    except BadInput as error:
        raise Misread(tape.line, str(error)) from None
    except RecursionError:
        raise Misread(tape.line, "the code is nested too deeply") from None
    return tape
