"""Read the Python that people write in bug reports. It is never executed.

`source` finds the code in the text. `statements` and `expressions` walk it, folding plain values
and handing calls to `library`, which writes steps on a `tape`. `boundary` makes that a Program.
"""

import ast
import gc
from collections.abc import Iterator
from contextlib import contextmanager

from reference_impl.errors import BadInput, NoValues
from reference_impl.program.data import Program
from reference_impl.program.dry_run import DryRun, Rules, Sketch, with_few_values
from reference_impl.program.parser import boundary
from reference_impl.program.parser.random_values import SHUFFLES
from reference_impl.program.parser.source import Misread, syntax_tree
from reference_impl.program.parser.statements import Statements
from reference_impl.program.parser.tape import Entry, Tape

__all__ = ["parse", "parse_each_shuffle", "parse_steps"]


def parse(source: str, origin: str = "<case>") -> Program:
    """The program that `source` spells. Anything else is a BadInput with `origin` and a line."""
    return next(parse_each_shuffle(source, origin))


def parse_each_shuffle(source: str, origin: str) -> Iterator[Program]:
    """One order of the numbers that replace random values may hide a bug, so there are several."""
    for shuffle in range(SHUFFLES):
        program, random = _parse(source, origin, shuffle)
        yield program
        if not random:
            return


def _parse(source: str, origin: str, shuffle: int) -> tuple[Program, bool]:
    """The program, and whether it has random values."""

    def attempt() -> tuple[Program, bool]:
        tape = _read(tree, Tape(DryRun(), marks, shuffle))
        if not marks.compiles and boundary.goes_on_after_the_call(tape):  # which is only a helper
            tape = _read(tree, Tape(DryRun(), boundary.Marks(), shuffle))
        return boundary.assemble(tape), tape.has_random_values

    try:
        with _collector_paused():
            tree, nodes = syntax_tree(source)
            marks = boundary.find_marks(nodes)
            return with_few_values(attempt, source.count("\n"))
    except Misread as error:
        raise BadInput(f"{origin}:{error.line}: {error}") from None


def parse_steps(source: str, origin: str, extra_rules: Rules, most_values: int) -> list[Entry]:
    """Every step in the order that it runs, with no boundary and no limit on sizes."""

    def attempt() -> list[Entry]:
        tapes.append(Tape(Sketch(extra_rules), boundary.Marks()))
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
        Statements(tape).module(tree)
    except BadInput as error:
        raise Misread(tape.line, str(error)) from None
    except RecursionError:
        raise Misread(tape.line, "the code is nested too deeply") from None
    return tape
