"""The settings of a run, from `[tool.stridecheck]` and from the command line, which wins."""

import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

import msgspec
from msgspec import Meta

from stridecheck.conformance.harness.settings.options import (
    DEFAULT_EXAMPLES,
    Options,
    all_cores,
    fresh_seed,
)
from stridecheck.conformance.harness.settings.project_file import PROJECT_FILE, saved_settings
from stridecheck.conformance.harness.triage.baseline import BUILTIN, Baseline, load_baseline
from stridecheck.conformance.targets.loading import expand
from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief, unknown
from stridecheck.reports.record import KINDS
from stridecheck.strategies.selection import asked_for, choose_vocabulary


class Typed(NamedTuple):
    """How a setting is written on a command line."""

    placeholder: str
    wanted: str = "some text"
    read: Callable[[str], Any] = str
    repeatable: bool = False


def _commas(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()] if text else [text]


def _whole(least: int, most: int = 10**18) -> Typed:
    return Typed("N", f"a whole number from {least} to {most:,}", int)


Text = Annotated[str, Meta(min_length=1)]
Texts = tuple[Text, ...]
Count = Annotated[int, Meta(ge=1, le=10**18)]
Seed = Annotated[int, Meta(ge=0, le=10**18)]
Jobs = Annotated[int, Meta(ge=1, le=1024)]
Seconds = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Threshold = Annotated[str, Meta(pattern=rf"\A({'|'.join(KINDS)}|never)\Z")]

_SECONDS = Typed("SECONDS", "a positive number of seconds", float)
_NAMES = Typed("a,b", read=_commas, repeatable=True)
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
    """What was given. Each field has its type, how it is typed, and its help."""

    target: Annotated[
        Texts, _TARGETS, "a built-in name, device:NAME, module[:attr] or file.py[:attr]"
    ] = ()
    examples: Annotated[Count | None, _whole(1), "how many programs to try"] = None
    time: Annotated[
        Seconds | None, _SECONDS, "how long to spend on each target, in place of --examples"
    ] = None
    seed: Annotated[Seed | None, _whole(0), "by default a fresh one, which is printed"] = None
    ops: Annotated[
        Texts | None, _NAMES, "search only these ops, or families such as family:view"
    ] = None
    skip_ops: Annotated[Texts, _NAMES, "never use these ops or families"] = ()
    dtypes: Annotated[Texts | None, _NAMES, "use only these dtypes"] = None
    jobs: Annotated[
        Jobs | None, _whole(1, 1024), "worker processes; by default one for each core"
    ] = None
    shard: Annotated[tuple[Count, Count] | None, _SHARD, "run part I of N of a seeded search"] = (
        None
    )
    timeout: Annotated[Seconds | None, _SECONDS, "how long a step or a compiled call may take"] = (
        None
    )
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

    @property
    def targets(self) -> list[str]:
        return expand(self.target or ["eager"])

    def options(self, updating: bool = False) -> Options:
        """When `updating` a baseline, its file need not be there yet."""
        if self.shard and self.seed is None:
            raise BadInput("--shard needs --seed, so that every shard splits the same search")
        place = self.baseline
        if updating and place in (None, BUILTIN):
            raise BadInput("--update-baseline needs --baseline FILE")
        if updating and not Path(str(place)).resolve().parent.is_dir():
            raise BadInput(f"cannot write {place}: its folder does not exist")
        absent = place is None or (updating and not Path(place).exists())
        vocabulary = choose_vocabulary(self.ops, self.skip_ops, self.dtypes)
        return Options(
            examples=self.examples or DEFAULT_EXAMPLES,
            time=self.time,
            seed=fresh_seed() if self.seed is None else self.seed,
            vocabulary=vocabulary,
            asked_ops=asked_for(self.ops or (), vocabulary),
            jobs=self.jobs or all_cores(),
            shard=self.shard,
            timeout=self.timeout,
            imports=self.imports,
            baseline=Baseline() if absent else load_baseline(str(place)),
            updating=updating,
            fail_on=self.fail_on,
            allows_inherited=bool(self.allow),
        )


_HINTS = get_type_hints(Settings, include_extras=True)
# For each option's name: how it is typed, and its help.
SETTINGS: dict[str, tuple[Typed, str]] = {
    field.encode_name: _HINTS[field.name].__metadata__ for field in msgspec.structs.fields(Settings)
}


def read_settings(
    given: Mapping[str, Any], names: Collection[str] = SETTINGS, unsaved: Collection[str] = ()
) -> Settings:
    """`given` holds what was on the command line. Settings outside `names` keep their defaults,
    and those in `unsaved` are not taken from the file."""
    flags = _checked({name: given[name] for name in names if given.get(name) is not None}, "--")
    saved = saved_settings()
    for name in saved:
        if name not in SETTINGS:
            raise BadInput(f"{PROJECT_FILE}: {unknown('setting', name, SETTINGS)}")
    saved = _checked(saved, f"{PROJECT_FILE}: ")
    budget = {"time", "examples"}
    overruled = {*unsaved, *(budget if budget & flags.keys() else ())}
    kept = {name: saved[name] for name in names if name in saved and name not in overruled}
    return msgspec.convert(kept | flags, Settings)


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
