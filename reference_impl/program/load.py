"""Load a case from a file."""

from os import PathLike

from reference_impl.program.data import Program
from reference_impl.program.stored import from_json
from reference_impl.text import read_json


def load_case(path: str | PathLike[str]) -> Program:
    return from_json(read_json(path), str(path))
