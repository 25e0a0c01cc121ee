"""Load a case from a file."""

import re
from os import PathLike
from pathlib import Path

from reference_impl.errors import BadInput
from reference_impl.program.data import Program
from reference_impl.program.dry_run import check_runnable
from reference_impl.program.parser import parse
from reference_impl.program.stored import from_json
from reference_impl.text import parse_json, read_text

MAX_CASE_BYTES = 8 * 2**20

_FIRST_CHARACTER = re.compile(r"^[ \t]*(?!#|//|```|~~~)(\S)", re.MULTILINE)


def load_case(path: str | PathLike[str]) -> Program:
    """The program in a JSON or Python file. It is well formed, and within the limits."""
    text, origin = read_text(path, MAX_CASE_BYTES), str(path)
    first = _FIRST_CHARACTER.search(text)
    if Path(path).suffix.lower() == ".json" or (first and first[1] == "{"):
        program = from_json(parse_json(text, origin), origin)
        try:
            check_runnable(program)
        except BadInput as error:
            raise BadInput(f"{origin}: {error}") from None
    else:
        program = parse(text, origin)
    if not program.setup and not program.body:
        raise BadInput(f"{origin}: the case has no tensor operations")
    return program
