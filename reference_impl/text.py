"""Read files as people save them, and word the complaints that every reader shares."""

import json
import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from os import PathLike
from typing import Any

from stridecheck.reference_impl.errors import BadInput

MAX_FILE_BYTES = 64 * 2**20
_CHUNK = 2**20  # `read` allocates all that it is asked for

# A JSON string cannot span lines, so a line that starts like this is never data.
NOT_JSON = re.compile(r"^[ \t]*(?:#|//|```|~~~).*$", re.MULTILINE)


def read_text(path: str | PathLike[str], most_bytes: int = MAX_FILE_BYTES) -> str:
    try:
        with open(path, "rb") as file:
            chunks = iter(partial(file.read, _CHUNK), b"")
            data = b"".join(islice(chunks, most_bytes // _CHUNK + 1))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"{path}: cannot be read: {reason}") from None
    return decode(data, str(path), most_bytes)


def decode(data: bytes, origin: str, most_bytes: int = MAX_FILE_BYTES) -> str:
    """The text, with no byte-order mark and with every line ending as a newline."""
    if len(data) > most_bytes:
        raise BadInput(f"{origin}: larger than the limit of {most_bytes / 2**20:g} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{origin}:{line}: not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise BadInput(f"{origin}: a binary file, not text")
    return re.sub(r"\r+\n|\r", "\n", text)


def read_json(path: str | PathLike[str], most_bytes: int = MAX_FILE_BYTES) -> Any:
    return parse_json(read_text(path, most_bytes), str(path))


def parse_json(text: str, origin: str) -> Any:
    """JSON that may be inside a Markdown fence, and may have whole lines of comment."""
    text = NOT_JSON.sub("", text)
    if not text.strip():
        raise BadInput(f"{origin}: the file is empty")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        before, rest = text[: error.pos].rstrip(), text[error.pos :]
        trailing = before.endswith(",") and rest.startswith(("]", "}"))
        cause = "no comma may follow the last item" if trailing else error.msg
        raise BadInput(f"{origin}:{error.lineno}: not valid JSON: {cause}") from None
    except RecursionError:
        raise BadInput(f"{origin}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise BadInput(f"{origin}: not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {brief(key)} appears twice in one object")
        found[key] = value
    return found


def check_format(data: Any, what: str, newest: int, origin: str) -> int:
    """The version of a stored `what`, such as "case", if it is one that can be read."""
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise BadInput(f'{origin}: not a {what}: it needs a "format" version, such as {newest}')
    if version > newest:
        raise BadInput(
            f"{origin}: this {what} has format {version}, and formats up to {newest} can be read;"
            " upgrade stridecheck"
        )
    return version


def unknown(what: str, name: str, known: Iterable[str], likeness: float = 0.6) -> BadInput:
    """The error for a name that is not among `known`, with the nearest one that is."""
    from difflib import get_close_matches  # slow to import, and wanted only here

    choices = list(known)
    message = f"unknown {what} {brief(name)}"
    if nearest := get_close_matches(name[:100].lower(), choices, n=1, cutoff=likeness):
        return BadInput(f"{message}; did you mean {nearest[0]!r}?")
    if 0 < len(choices) <= 24:
        return BadInput(f"{message}; choose from {', '.join(choices)}")
    return BadInput(message)


def brief(value: Any) -> str:
    """A user's value, fit to quote in a one-line message."""
    from reprlib import Repr

    short = Repr()
    short.maxstring = short.maxother = 80
    return short.repr(value)
