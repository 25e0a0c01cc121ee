"""Rewrite a baseline's file, and keep what its owners have added to it."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from stridecheck.reference_impl.text import NOT_JSON, parse_json, read_text
from stridecheck.reports.files import write_atomically

_LAYOUT = re.compile(r"\s|,$")


def rewrite(path: Path, data: dict[str, Any]) -> None:
    """Their keys, the order of keys and their comments stay, and so does a symbolic link."""
    text = read_text(path) if path.exists() else "{}"
    old = parse_json(text, str(path))
    before = old.get("targets", {})
    targets = {
        name: _with_their_keys(before.get(name, []), entries)
        for name, entries in (before | data["targets"]).items()
    }
    if (new := old | data | {"targets": targets}) != old:
        lines = json.dumps(new, indent=2, ensure_ascii=False).split("\n")
        if NOT_JSON.search(text):
            lines = [*_with_comments(text.rstrip().split("\n"), lines)]
        write_atomically(path.resolve(), "\n".join([*lines, ""]))


def _with_their_keys(old: list[Any], new: list[Any]) -> list[Any]:
    by_case = {tuple(entry["case"]): entry for entry in old}
    return [by_case.get(tuple(entry["case"]), {}) | entry for entry in new]


def _with_comments(old: list[str], new: list[str]) -> Iterator[str]:
    """A comment stays above the line that it was above, or where that line was."""
    plain: list[str] = []
    above: list[list[str]] = [[]]
    for line in old:
        if NOT_JSON.match(line):
            above[-1].append(line)
        else:
            plain.append(line)
            above.append([])
    before, after = ([_LAYOUT.sub("", line) for line in side] for side in (plain, new))
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        for at in range(max(end - start, new_end - new_start)):
            yield from above[start + at] if start + at < end else ()
            yield from new[new_start + at : new_end][:1]
    yield from above[-1]
