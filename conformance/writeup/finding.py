"""Describe a divergence for the report."""

from collections.abc import Sequence
from typing import Any

from conformance.causes import moments_until
from conformance.checking import Divergence, Subject
from conformance.checking.looking import PICTURED, Seen
from conformance.writeup.script import repro_script
from reference_impl.dtypes import DTYPES
from reference_impl.program.printer import Printer, to_python
from reference_impl.program.stored import to_json
from reference_impl.program.trace import Moment
from reports.record import Cause, Finding, TensorState
from reports.wording import clip
from strategies.generate import Generated

_SUBJECTS = {
    "contiguous": "whether {} is contiguous",
    "bits": "conjugate and negative bits of {}",
    "memory": "the whole storage of {}",
    "storage": "whether {} and {} share storage",
    "write": "whether a write to {} shows in {}",
}
_SHOWN = 64  # values, in a line of text


def write_up(subject: Subject, case: Generated, divergence: Divergence, cause: Cause) -> Finding:
    moment = moments_until(case.trace, divergence)[-1]
    about = _subject(subject, divergence, moment)
    if len(case.program.calls) > 1:
        about += f", in call {divergence.call + 1}"
    expected, actual = _texts(divergence)
    return Finding(
        cause=cause,
        program=to_json(case.program),
        source=to_python(case.program),
        script=repro_script(subject, case, divergence, about),
        steps=len(case.program.body),
        subject=about,
        expected=expected,
        actual=actual,
        variable=divergence.names[0] if divergence.names else None,
        expected_tensors=tuple(_state(*named) for named in _expected_side(moment).items()),
        actual_tensors=tuple(_state(*named) for named in divergence.seen),
        status="new" if divergence.kind in subject.held_to else "tolerated",
    )


def _subject(subject: Subject, divergence: Divergence, moment: Moment) -> str:
    if divergence.names:
        return _SUBJECTS.get(divergence.aspect, f"{divergence.aspect} of {{}}").format(
            *divergence.names
        )
    what = "number of results" if divergence.aspect == "results" else "outcome"
    if moment.step and not subject.target.compile:
        return f"{what} of {clip(Printer().expression(moment.step), 200)}"
    return f"{what} of the program"


def _texts(divergence: Divergence) -> tuple[str, str]:
    expected, actual = divergence.expected, divergence.actual
    if divergence.aspect == "error":
        return clip(expected or "no error", 1000), clip(actual or "no error", 1000)
    if not (isinstance(expected, list) and isinstance(actual, list)):
        return clip(str(expected), 1000), clip(str(actual), 1000)
    pairs = enumerate(zip(expected, actual))
    first = next((at for at, (e, a) in pairs if e is not None and e != a), 0)
    start = 0 if first < _SHOWN else first
    return _window(expected, start), _window(actual, start)


def _window(values: list[Any], start: int) -> str:
    shown = list(_as_text(values[start : start + _SHOWN]))
    lead = [f"({start} equal)"] if start else []
    return f"[{', '.join(lead + shown + ['...'] * (len(values) > start + _SHOWN))}]"


def _expected_side(moment: Moment) -> dict[str, Seen]:
    """The storages have changed since, so their cells are put together from what was seen."""
    sights = [sight for sight in moment.sights if sight.storage]
    numbers = {s: n for n, s in enumerate(dict.fromkeys(sight.storage for sight in sights))}
    side = {}
    for name, shown, storage, _ in sights:
        assert storage is not None
        count = storage.nbytes() // DTYPES[shown.dtype].itemsize
        memory = None
        if count <= PICTURED:
            cells = dict(enumerate(storage.cells(DTYPES[shown.dtype])))
            for other in sights:
                if other.storage is storage and (other.shown.dtype, other.shown.bits) == (
                    shown.dtype,
                    shown.bits,
                ):
                    cells |= enumerate(other.memory or ())
                    cells |= zip(other.shown.layout.addresses(), other.shown.values)
            memory = [cells.get(at) for at in range(count)]
        values = shown.values if len(shown.values) <= PICTURED else None
        side[name] = Seen(shown._replace(values=values), numbers[storage], memory)
    return side


def _state(name: str, seen: Seen) -> TensorState:
    shown, storage, memory = seen
    return TensorState(
        name,
        tuple(map(int, shown.shape)),
        shown.dtype,
        shown.strides and tuple(map(int, shown.strides)),
        shown.offset,
        storage,
        None if shown.values is None else _as_text(shown.values),
        None if memory is None else _as_text(memory),
    )


def _as_text(values: Sequence[Any]) -> tuple[str, ...]:
    return tuple("?" if value is None else str(value) for value in values)
