"""Load a case from a file."""

import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from reference_impl.errors import BadInput
from reference_impl.program.data import Program
from reference_impl.program.dry_run import check_runnable
from reference_impl.program.parser import parse_each_shuffle
from reference_impl.program.stored import from_json, ran_before
from reference_impl.text import parse_json, read_text

MAX_CASE_BYTES = 8 * 2**20

_FIRST_CHARACTER = re.compile(r"^[ \t]*(?!#|//|```|~~~)(\S)", re.MULTILINE)


class Case(NamedTuple):
    programs: tuple[Program, ...]  # one, or if it has random values, one for each shuffle of them
    ran_before: tuple[Program, ...] = ()


def load_case(path: str | PathLike[str]) -> Case:
    """What a JSON or Python file holds. It is well formed, and within the limits."""
    text, origin = read_text(path, MAX_CASE_BYTES), str(path)
    first = _FIRST_CHARACTER.search(text)
    if Path(path).suffix.lower() == ".json" or (first and first[1] == "{"):
        data = parse_json(text, origin)
        case = Case((from_json(data, origin),), tuple(ran_before(data, origin)))
        try:
            for program in case.programs + case.ran_before:
                check_runnable(program)
        except BadInput as error:
            raise BadInput(f"{origin}: {error}") from None
    else:
        case = Case(tuple(parse_each_shuffle(text, origin)))
    if not case.programs[0].setup and not case.programs[0].body:
        raise BadInput(f"{origin}: the case has no tensor operations")
    return case
