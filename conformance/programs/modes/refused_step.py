"""Which step of a whole program its compiler declined."""

import re
from collections.abc import Iterator, Sequence
from traceback import extract_tb

from stridecheck.conformance.targets.unsupported import PROGRAM_FILE
from stridecheck.reference_impl.program import Program, Step
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reference_impl.registry import stem

_QUOTED_FRAME = re.compile(rf'File "{PROGRAM_FILE}", line (\d+)')


def refused_step(program: Program, errors: Sequence[BaseException]) -> Step | None:
    """By the line that the errors point to, or else the one op that they name."""
    by_line = [step for step in program.inside for _ in Printer().steps([step])]
    for line in _lines(errors):
        if 0 <= line - 2 < len(by_line):  # the first has the `def`
            return by_line[line - 2]
    words = set(re.findall(r"\w+", str(errors[-1]).strip().partition("\n")[0]))
    steps = {step.op: step for step in program.body}
    named = [step for op, step in steps.items() if len(steps) == 1 or stem(op) in words]
    return named[0] if len(named) == 1 else None


def _lines(errors: Sequence[BaseException]) -> Iterator[int]:
    """A tracer that does not run the function keeps its frame, or quotes it."""
    for error in errors:
        frames = [*extract_tb(error.__traceback__), *(getattr(error, "real_stack", None) or ())]
        yield from (f.lineno for f in frames if f.filename == PROGRAM_FILE and f.lineno)
        yield from map(int, _QUOTED_FRAME.findall(str(error)))
