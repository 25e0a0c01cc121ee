"""The `[tool.stridecheck]` table. Merging reports reads it too, so it needs no library."""

import re
import tomllib
from pathlib import Path
from typing import Any

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief, read_text

PROJECT_FILE = Path("pyproject.toml")
DEFAULT_OUT = "stridecheck-report"
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")


def saved_settings() -> dict[str, Any]:
    """As they are written, under the options' names."""
    text = read_text(PROJECT_FILE) if PROJECT_FILE.is_file() else ""
    if "stridecheck" not in text:  # a fault elsewhere in their file is no business of ours
        return {}
    try:
        tools = tomllib.loads(_FENCE.sub("", text)).get("tool", {})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{PROJECT_FILE}: not valid TOML: {error}") from None
    table = tools.get("stridecheck", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise BadInput(f"{PROJECT_FILE}: tool.stridecheck must be a table")
    return {key.replace("_", "-"): value for key, value in table.items()}


def report_folder(given: str | None, default: str = DEFAULT_OUT) -> str:
    """The `out` setting alone."""
    out = saved_settings().get("out") if given is None else given
    if out is None:
        return default
    if not isinstance(out, str) or not out:
        where = f"{PROJECT_FILE}: " if given is None else "--"
        raise BadInput(f"{where}out must be some text, not {brief(out)}")
    return out
