"""Load a case from a file."""

import re
import shlex
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stridecheck.reference_impl.errors import BadInput, FailedAssertion, NotPython
from stridecheck.reference_impl.program.beyond import Beyond
from stridecheck.reference_impl.program.data import Program
from stridecheck.reference_impl.program.dry_run import check_runnable
from stridecheck.reference_impl.program.parser import compiles, parse_each_shuffle
from stridecheck.reference_impl.program.stored import from_json, ran_before
from stridecheck.reference_impl.text import parse_json, read_text

MAX_CASE_BYTES = 8 * 2**20

_FIRST_CHARACTER = re.compile(r"^[ \t]*(?!#|//|```|~~~)(\S)", re.MULTILINE)


class Case(NamedTuple):
    programs: Sequence[Program]  # if it has random values, one for each shuffle of them
    ran_before: Sequence[Program] = ()
    compiles: bool = False  # its own code says so


def is_json(path: str | PathLike[str], text: str) -> bool:
    first = _FIRST_CHARACTER.search(text)
    return Path(path).suffix.lower() == ".json" or bool(first and first[1] == "{")


def load_case(path: str | PathLike[str], beyond: Beyond | None = None) -> Case:
    """What a JSON or Python file holds. It is well formed, and within the limits."""
    text, origin = read_text(path, MAX_CASE_BYTES), str(path)
    if is_json(path, text):
        data = parse_json(text, origin)
        case = Case([from_json(data, origin, beyond=beyond)], [*ran_before(data, origin, beyond)])
        try:
            for program in (*case.programs, *case.ran_before):
                check_runnable(program, beyond)
        except BadInput as error:
            raise BadInput(f"{origin}: {error}") from None
    else:
        try:
            case = Case([*parse_each_shuffle(text, origin, beyond)], (), compiles(text))
        except (NotPython, FailedAssertion):
            raise
        except BadInput as error:
            run = shlex.join(["stridecheck", "replay", "--run", origin])
            raise BadInput(f"{error}. To execute the file instead, use `{run}`") from None
    if not case.programs[0].setup and not case.programs[0].body:
        raise BadInput(f"{origin}: the case has no tensor operations")
    return case
