"""Read a case that is written as Python. It is never executed.

`source` finds the code in the text. `statements` and `expressions` walk it, folding plain values
and handing ops to `library`, which writes steps on a `tape`. `boundary` makes a Program.
"""

import ast
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from stridecheck.reference_impl.errors import BadInput, NoValues
from stridecheck.reference_impl.limits import MAX_STEPS
from stridecheck.reference_impl.program.beyond import Beyond
from stridecheck.reference_impl.program.data import Program
from stridecheck.reference_impl.program.dry_run import DryRun, Rules, Sketch, with_few_values
from stridecheck.reference_impl.program.parser import boundary
from stridecheck.reference_impl.program.parser.source import checked_tree
from stridecheck.reference_impl.program.parser.statements import Reader
from stridecheck.reference_impl.program.parser.tape import Entry, Tape
from stridecheck.reference_impl.program.parser.values import Ended, beyond_a_case

__all__ = ["compiles", "parse", "parse_each_shuffle", "parse_steps"]


def parse(source: str, origin: str = "<case>", *, beyond: Beyond | None = None) -> Program:
    """The program that `source` spells. Anything else is a BadInput with `origin` and a line."""
    return next(parse_each_shuffle(source, origin, beyond))


def parse_each_shuffle(source: str, origin: str, beyond: Beyond | None) -> Iterator[Program]:
    """One order of the numbers that replace random values may hide a bug, so there are three."""

    def read(function: str | None, shuffle: int) -> Tape:
        # Autograd must see a case from its first step, since an earlier view may join the graph.
        tape = _read(
            tree, Tape(DryRun(beyond, "requires_grad" in source), origin, function, shuffle)
        )
        is_a_helper = boundary.goes_on_after_the_call(tape)
        if (is_a_helper or not tape.calls) and is_compiled:
            raise tape.placed(
                beyond_a_case("anything but calling and printing after torch.compile")
            )
        return read(None, shuffle) if is_a_helper else tape

    with _collector_paused():
        tree, nodes = checked_tree(source, origin)
    is_compiled = "compile" in source and any(map(boundary.is_compile, nodes))
    function = boundary.called_last(nodes, origin)
    loops = any(type(node) in (ast.For, ast.comprehension) for node in nodes)
    for shuffle in range(3):
        with _collector_paused():
            attempt = partial(read, function, shuffle)
            tape = with_few_values(attempt, MAX_STEPS if loops else source.count("\n"))
            program = boundary.assemble(tape)
        yield program
        if not tape.has_random_values:
            return


def compiles(source: str) -> bool:
    return "compile" in source and any(map(boundary.is_compile, checked_tree(source, "")[1]))


def parse_steps(source: str, origin: str, extra_rules: Rules, most_values: int) -> list[Entry]:
    """Every step in the order that it runs, with no boundary and no limit on sizes."""

    def attempt() -> list[Entry]:
        tapes.append(Tape(Sketch(extra_rules), origin))
        return boundary.named_entries(_read(tree, tapes[-1]))

    tapes: list[Tape] = []
    tree, _ = checked_tree(source, origin)
    try:
        return with_few_values(attempt, source.count("\n"), most_values)
    except NoValues:
        why = "this depends on values, and those of random or very large tensors are not tracked"
        raise tapes[-1].placed(BadInput(why)) from None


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
        with suppress(Ended):
            Reader(tape).block(tree.body)
    except BadInput as error:
        raise tape.placed(error) from None
    except RecursionError:
        raise tape.placed(BadInput("the code is nested too deeply")) from None
    return tape
