"""The settings of a run, from `[tool.stridecheck]` and from the command line, which wins."""

import os
import secrets
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

import msgspec
from msgspec import Meta

from stridecheck.conformance.harness.settings.project_file import PROJECT_FILE, saved_settings
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief, unknown
from stridecheck.reports.record import KINDS


class Typed(NamedTuple):
    """How a setting is written on a command line."""

    placeholder: str
    wanted: str = "some text"
    read: Callable[[str], Any] = str
    repeatable: bool = False


def commas(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()] if text else [text]


def _whole(least: int, most: int = 10**18) -> Typed:
    return Typed("N", f"a whole number from {least} to {most:,}", int)


CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


Text = Annotated[str, Meta(min_length=1)]
Texts = tuple[Text, ...]
Count = Annotated[int, Meta(ge=1, le=10**18)]
Seed = Annotated[int, Meta(ge=0, le=10**18)]
Jobs = Annotated[int, Meta(ge=1, le=1024)]
Seconds = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Threshold = Annotated[str, Meta(pattern=rf"\A({'|'.join(KINDS)}|never)\Z")]

_SECONDS = Typed("SECONDS", "a positive number of seconds", float)
_NAMES = Typed("a,b", read=commas, repeatable=True)
_TARGETS = Typed("T", read=lambda text: [text], repeatable=True)
_MODULES = _TARGETS._replace(placeholder="MODULE")
_SHARD = Typed(
    "I/N", "I/N, with I from 1 to N, such as 2/4", lambda text: [*map(int, text.split("/"))]
)
_THRESHOLD = Typed("KIND|never", f"one of {', '.join(KINDS)} or never")


class Settings(
    msgspec.Struct,
    frozen=True,
    rename={"imports": "import", "skip_ops": "skip-ops", "fail_on": "fail-on"},
):
    """Each field has its type, how it is typed, and its help."""

    target: Annotated[
        Texts, _TARGETS, "a built-in name, device:NAME, module[:attr] or file.py[:attr]"
    ] = ()
    examples: Annotated[Count | None, _whole(1), "how many programs to try"] = None
    time: Annotated[
        Seconds | None, _SECONDS, "how long to spend on each target, in place of --examples"
    ] = None
    seed: Annotated[Seed, _whole(0), "by default a fresh one, which is printed"] = msgspec.field(
        default_factory=lambda: secrets.randbelow(10**9)
    )
    ops: Annotated[
        Texts | None, _NAMES, "search only these ops, or families such as family:view"
    ] = None
    skip_ops: Annotated[Texts, _NAMES, "never use these ops or families"] = ()
    dtypes: Annotated[Texts | None, _NAMES, "use only these dtypes"] = None
    jobs: Annotated[
        Jobs | None, _whole(1, 1024), "worker processes; by default one for each core, or each GPU"
    ] = None
    shard: Annotated[tuple[Count, Count] | None, _SHARD, "run part I of N of a seeded run"] = None
    timeout: Annotated[Seconds | None, _SECONDS, "the most for a step or a compiled call"] = None
    imports: Annotated[Texts, _MODULES, "import this first, for example to register a device"] = ()
    baseline: Annotated[
        Text | None, Typed("FILE|builtin"), "known findings, which do not fail the run"
    ] = None
    allow: Annotated[
        Literal["inherited"] | None,
        Typed("inherited", '"inherited"'),
        "do not fail on a finding that the layer below has too, such as aot_eager",
    ] = None
    fail_on: Annotated[Threshold | None, _THRESHOLD, "fail on this kind and worse"] = None
    out: Annotated[Text | None, Typed("DIR"), "where the report goes"] = None

    def __post_init__(self) -> None:
        if self.shard and self.shard[0] > self.shard[1]:
            raise ValueError("there is no such shard")


_HINTS = get_type_hints(Settings, include_extras=True)
# For each option's name: how it is typed, and its help.
SETTINGS: dict[str, tuple[Typed, str]] = {
    field.encode_name: _HINTS[field.name].__metadata__[-2:]
    for field in msgspec.structs.fields(Settings)
}


def read_settings(given: Mapping[str, Any], names: Collection[str] = SETTINGS) -> Settings:
    return settings_from(given_values(given, names))


def settings_from(values: Mapping[str, Any]) -> Settings:
    if "shard" in values and "seed" not in values:
        raise BadInput("--shard needs --seed, so that every shard splits the same search")
    return msgspec.convert(values, Settings)


def given_values(
    given: Mapping[str, Any], names: Collection[str] = SETTINGS, unsaved: Collection[str] = ()
) -> dict[str, Any]:
    """Of the settings among `names`. `given` holds what was on the command line, and those in
    `unsaved` are not taken from the file."""
    flags = _checked({name: given[name] for name in names if given.get(name) is not None}, "--")
    saved = saved_settings()
    for name in saved:
        if name not in SETTINGS:
            raise BadInput(f"{PROJECT_FILE}: {unknown('setting', name, SETTINGS)}")
    saved = _checked(saved, f"{PROJECT_FILE}: ")
    budget = {"time", "examples"}
    overruled = {*unsaved, *(budget if budget & flags.keys() else ())}
    kept = {name: saved[name] for name in names if name in saved and name not in overruled}
    return kept | flags


def _checked(raw: Mapping[str, Any], where: str) -> dict[str, Any]:
    if "time" in raw and "examples" in raw:
        raise BadInput(f"{where}time and examples both set the budget; give only one")
    values = {}
    for name, value in raw.items():
        typed, _ = SETTINGS[name]
        try:
            values[name] = _read(typed, value)
            msgspec.convert({name: values[name]}, Settings)
        except (ValueError, msgspec.ValidationError):
            raise BadInput(f"{where}{name} must be {typed.wanted}, not {brief(value)}") from None
    return values


def _read(typed: Typed, value: Any) -> Any:
    """Text is read as on a command line. Anything else is left for msgspec to judge."""
    if typed.repeatable and isinstance(value, list) and all(type(item) is str for item in value):
        return [part for item in value for part in typed.read(item)]
    return typed.read(value) if isinstance(value, str) else value
