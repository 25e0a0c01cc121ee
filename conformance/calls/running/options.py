"""The keywords of `check_layouts`, which are also the options that `calls()` may yield."""

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from stridecheck.reference_impl.errors import BadInput
from stridecheck.reference_impl.text import brief, unknown
from stridecheck.strategies.calls.arrangement import TRAITS
from stridecheck.strategies.calls.plan import MOST_EXAMPLES
from stridecheck.strategies.calls.trial import HUGE

Tolerance = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Names = tuple[str | int, ...]
_NAMES = "a list of arguments' names or positions"


class CallOptions(msgspec.Struct, frozen=True):
    """Each field has its type, and that type in words. None leaves the choice to us."""

    reference: Annotated[Any, "a function"] = None
    rtol: Annotated[Tolerance | None, "a number from 0"] = None
    atol: Annotated[Tolerance | None, "a number from 0"] = None
    skip_args: Annotated[Names, _NAMES] = ()
    skip_layouts: Annotated[tuple[str, ...], "a list of layouts' names"] = ()
    extra_layouts: Annotated[tuple[str, ...], "a list of layouts' names"] = ()
    scratch: Annotated[Names | None, _NAMES] = None
    gradients: Annotated[bool, "True or False"] = True
    bounds: Annotated[bool, "True or False"] = True
    seed: Annotated[Annotated[int, Meta(ge=0)] | None, "a whole number from 0"] = None
    examples: Annotated[
        Annotated[int, Meta(ge=0, le=MOST_EXAMPLES)] | None,
        f"a whole number from 0 to {MOST_EXAMPLES:,}",
    ] = None


def read_options(given: Mapping[str, Any]) -> CallOptions:
    hints, values = CallOptions.__annotations__, {}
    for name, value in given.items():
        if name not in hints:
            raise unknown("option", str(name), hints)
        wanted = hints[name].__metadata__[-1]
        lone = wanted.startswith("a list") and isinstance(value, str | int)
        try:
            values[name] = msgspec.convert([value] if lone else value, hints[name])
        except msgspec.ValidationError:
            raise BadInput(f"{name} must be {wanted}, not {brief(value)}") from None
    options = CallOptions(**values)
    if options.reference is not None and not callable(options.reference):
        kind = type(options.reference).__name__
        raise BadInput(f"reference must be a function of the same arguments, not a {kind}")
    for layouts, known in (options.skip_layouts, TRAITS), (options.extra_layouts, (*TRAITS, HUGE)):
        for layout in (layout for layout in layouts if layout not in known):
            raise unknown("layout", layout, known)
    return options


def is_among(name: str, chosen: Iterable[str]) -> bool:
    """The name of a list or a dict stands for all that is in it."""
    return any(name == each or name.startswith((f"{each}[", f"{each}.")) for each in chosen)
