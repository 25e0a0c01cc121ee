"""Pages from `templates/`. Every value is escaped, and its control characters are spelt out."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from stridecheck.reports.wording import SIGNATURE, printable

_LONG = re.compile(r"\S{20}")
_SEAM = re.compile(r"(?<=\.)(?=[^\W\d])|(?<=\w-)(?<!\de-)")  # not inside a number


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["signature"] = SIGNATURE
    environment.filters["thousands"] = "{:,}".format
    environment.filters["breakable"] = _breakable
    return environment


def _breakable(code: str) -> Markup:
    """What is too long for a phone may go on to the next line after a dot or a dash."""
    text = printable(code)
    return Markup("<wbr>").join(_SEAM.split(text) if _LONG.search(code) else [text])
