"""Load a case from a file."""

import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.program.beyond import Beyond
from stridecheck.reference_impl.program.data import Program
from stridecheck.reference_impl.program.dry_run import check_runnable
from stridecheck.reference_impl.program.parser import parse_each_shuffle
from stridecheck.reference_impl.program.stored import from_json, ran_before
from stridecheck.reference_impl.text import parse_json, read_text

MAX_CASE_BYTES = 8 * 2**20

_FIRST_CHARACTER = re.compile(r"^[ \t]*(?!#|//|```|~~~)(\S)", re.MULTILINE)


class Case(NamedTuple):
    programs: tuple[Program, ...]  # one, or if it has random values, one for each shuffle of them
    ran_before: tuple[Program, ...] = ()
    notes: tuple[str, ...] = ()  # what the file says and the programs leave out


def load_case(path: str | PathLike[str], beyond: Beyond | None = None) -> Case:
    """What a JSON or Python file holds. It is well formed, and within the limits."""
    text, origin = read_text(path, MAX_CASE_BYTES), str(path)
    first = _FIRST_CHARACTER.search(text)
    if Path(path).suffix.lower() == ".json" or (first and first[1] == "{"):
        data = parse_json(text, origin)
        program = from_json(data, origin, beyond=beyond)
        case = Case((program,), tuple(ran_before(data, origin, beyond)))
        try:
            for program in case.programs + case.ran_before:
                check_runnable(program, beyond)
        except BadInput as error:
            raise BadInput(f"{origin}: {error}") from None
    else:
        readings = list(parse_each_shuffle(text, origin, beyond))
        case = Case(tuple(reading.program for reading in readings), notes=readings[0].notes)
    if not case.programs[0].setup and not case.programs[0].body:
        raise BadInput(f"{origin}: the case has no tensor operations")
    return case
