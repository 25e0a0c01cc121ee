"""A report gets shared, so it holds no value from the environment, and none that a test patched."""

import os
import re
import sys
from collections.abc import Iterator, Mapping

# A shorter value is an everyday word, such as "true" or "main", and no secret.
_SHORTEST_INHERITED, _SHORTEST_PATCHED = 8, 6

_patched: dict[str, str] = {}


def withhold(patched: Mapping[str, str]) -> None:
    """From each text that the test at hand has set, to its name."""
    _patched.clear()
    _patched.update(patched)


def found_in(text: str) -> dict[str, str]:
    """The private values that it holds, longest first, each with its name."""
    held = {value: name for value, name in _values() if value in text and not _is_public(value)}
    return {value: held[value] for value in sorted(held, key=len, reverse=True)}


def hide(text: str) -> str:
    """Do this before a text is cut short, or a part of a value would be left."""
    if not (held := found_in(text)):
        return text
    return re.sub("|".join(map(re.escape, held)), lambda match: f"<{held[match[0]]}>", text)


def _values() -> Iterator[tuple[str, str]]:
    """Each line counts, since a message may show only one."""
    inherited = {value: name for name, value in os.environ.items()}
    for named, shortest in ((inherited, _SHORTEST_INHERITED), (_patched, _SHORTEST_PATCHED)):
        for value, name in named.items():
            yield from ((line, name) for line in value.splitlines() if len(line) >= shortest)


def _is_public(value: str) -> bool:
    """A script must name the project's folders and modules, and torch's dtypes."""
    in_torch = value in getattr(sys.modules.get("torch"), "__dict__", ())
    return in_torch or value in sys.modules or any(value in folder for folder in sys.path)
