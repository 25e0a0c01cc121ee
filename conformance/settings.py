"""The settings of a run, from `[tool.stridecheck]` and from the command line, which wins."""

import math
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conformance.baseline import BUILTIN, Baseline, load_baseline
from conformance.loading import expand
from conformance.running.options import DEFAULT_EXAMPLES, Options, all_cores, fresh_seed
from reference_impl.errors import BadInput
from reference_impl.text import brief, read_text, unknown
from reports.record import KINDS
from strategies.vocabulary import choose_vocabulary

DEFAULT_OUT = "stridecheck-report"
_MOST_JOBS = 1024
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")


def _names(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [name.strip() for item in items for name in _text(item).split(",") if name.strip()]


def _places(value: Any) -> list[str]:
    return list(map(_text, value if isinstance(value, list) else [value]))


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("some text")
    return value


def _whole(least: int, most: int = 10**18) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        text = str(value)
        if not (
            text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most
        ):
            raise ValueError(f"a whole number from {least} to {most:,}")
        return int(text)

    return convert


def _seconds(value: Any) -> float:
    try:
        seconds = float(str(value))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ValueError("a positive number of seconds")
    return seconds


def _shard(value: Any) -> tuple[int, int]:
    index, _, total = str(value).partition("/")
    try:
        return _whole(1, _whole(1)(total))(index), int(total)
    except ValueError:
        raise ValueError("I/N, with I from 1 to N, such as 2/4") from None


def _kind(value: Any) -> str:
    if value not in (*KINDS, "never"):
        raise ValueError(f"one of {', '.join(KINDS)} or never")
    return str(value)


# For each setting: its placeholder, how to read it, and its help.
SETTINGS: dict[str, tuple[str, Callable[[Any], Any], str]] = {
    "target": ("T", _places, "a built-in name, device:NAME, module[:attr] or file.py[:attr]"),
    "examples": ("N", _whole(1), "how many programs to try"),
    "time": ("SECONDS", _seconds, "how long to search each target, in place of --examples"),
    "seed": ("N", _whole(0), "by default a fresh one, which is printed"),
    "ops": ("a,b", _names, "search only these ops"),
    "skip-ops": ("a,b", _names, "never use these ops"),
    "dtypes": ("a,b", _names, "use only these dtypes"),
    "jobs": ("N", _whole(1, _MOST_JOBS), "worker processes; by default one for each core"),
    "shard": ("I/N", _shard, "run part I of N of a seeded search"),
    "timeout": ("SECONDS", _seconds, "how long a step or a compiled call may take"),
    "import": ("MODULE", _places, "import this first, for example to register a device"),
    "baseline": ("FILE|builtin", _text, "known findings, which do not fail the run"),
    "fail-on": ("KIND|never", _kind, "fail on this kind and worse"),
    "out": ("DIR", _text, "where the report goes"),
}
REPEATABLE = ("target", "import", "ops", "skip-ops", "dtypes")


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any]

    @property
    def targets(self) -> list[str]:
        return expand(self.values.get("target") or ["eager"])

    def only(self, names: Collection[str]) -> "Settings":
        return Settings({key: value for key, value in self.values.items() if key in names})

    def options(self, updating: bool = False) -> Options:
        """When `updating` a baseline, its file need not be there yet."""
        get = self.values.get
        if get("shard") and get("seed") is None:
            raise BadInput("--shard needs --seed, so that every shard splits the same search")
        place = get("baseline")
        if updating and place in (None, BUILTIN):
            raise BadInput("--update-baseline needs --baseline FILE")
        if updating and not Path(str(place)).resolve().parent.is_dir():
            raise BadInput(f"cannot write {place}: its folder does not exist")
        absent = place is None or (updating and not Path(place).exists())
        return Options(
            examples=get("examples", DEFAULT_EXAMPLES),
            time=get("time"),
            seed=get("seed", fresh_seed()),
            vocabulary=choose_vocabulary(get("ops"), get("skip-ops", ()), get("dtypes")),
            jobs=get("jobs", all_cores()),
            shard=get("shard"),
            timeout=get("timeout"),
            imports=tuple(get("import", ())),
            baseline=Baseline() if absent else load_baseline(str(place)),
            fail_on=get("fail-on"),
        )


def read_settings(given: Mapping[str, Any]) -> Settings:
    """`given` holds what was on the command line, under the settings' names."""
    flags = _converted({k: v for k, v in given.items() if k in SETTINGS and v is not None}, "--")
    saved = _from_pyproject(Path("pyproject.toml"))
    if "time" in flags or "examples" in flags:
        saved = {key: value for key, value in saved.items() if key not in ("time", "examples")}
    return Settings(saved | flags)


def _from_pyproject(path: Path) -> dict[str, Any]:
    text = read_text(path) if path.is_file() else ""
    if "stridecheck" not in text:  # a fault elsewhere in their file is no business of ours
        return {}
    try:
        tools = tomllib.loads(_FENCE.sub("", text)).get("tool", {})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path}: not valid TOML: {error}") from None
    table = tools.get("stridecheck", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise BadInput(f"{path}: tool.stridecheck must be a table")
    table = {key.replace("_", "-"): value for key, value in table.items()}
    for key in table:
        if key not in SETTINGS:
            raise BadInput(f"{path}: {unknown('setting', key, SETTINGS)}")
    return _converted(table, f"{path}: ")


def _converted(raw: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    if "time" in raw and "examples" in raw:
        raise BadInput(f"{prefix}time and examples both set the budget; give only one")
    converted = {}
    for key, value in raw.items():
        try:
            converted[key] = SETTINGS[key][1](value)
        except ValueError as wanted:
            raise BadInput(f"{prefix}{key} must be {wanted}, not {brief(value)}") from None
    return converted
