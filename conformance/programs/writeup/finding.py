"""Describe a program's divergence for the report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from stridecheck.conformance.harness.findings import Divergence, Finding
from stridecheck.conformance.harness.symptoms import outcome_of
from stridecheck.conformance.programs.moments import first_difference, moments_until
from stridecheck.conformance.programs.observe.aspects import ASPECTS
from stridecheck.conformance.programs.observe.reading import PICTURED
from stridecheck.conformance.programs.writeup.needs import needs
from stridecheck.reference_impl.dtypes import DTYPES
from stridecheck.reference_impl.observation import Observation
from stridecheck.reference_impl.program import Program
from stridecheck.reference_impl.program.printer import Printer
from stridecheck.reference_impl.program.stored import to_json
from stridecheck.reference_impl.program.trace import Moment, Traced
from stridecheck.reports import record
from stridecheck.reports.wording import clip

_WORDING = {name: aspect.wording for name, aspect in ASPECTS.items()}
_WORDING |= {"results": "results of {}", "write": "whether a write to {} shows in {}"}
_OF_A_TENSOR = {
    "contiguous": "wrong contiguity of {}",
    "bits": "wrong conjugate or negative bit on {}",
    "memory": "wrong values in the storage of {}",
    "results": "wrong answer in {}",
}
_SHOWN = 64  # values, in a line of text


# Given what the finding is about, it writes the script, and the part of it that a report shows.
Scribe = Callable[[Traced, Finding[Program], str], tuple[str, str]]


def write_up(
    case: Traced, whole: bool, finding: Finding[Program], scribe: Scribe
) -> record.Finding:
    program, divergence = finding.example, finding.divergence
    moment = moments_until(divergence, case.trace)[-1]
    when = "".join(f", {part}" for part in _circumstances(program, divergence, moment))
    about = _subject(whole, divergence, moment) + when
    names = _culprit_first(program, divergence, moment)
    expected, actual = _texts(divergence)
    script, applied = scribe(case, finding, about)
    ops = {*finding.ops, *(step.op for step in program.body if whole)}
    finding = replace(finding, ops=tuple(sorted(ops)))
    return record.Finding(
        **finding.shared_fields(),
        program=to_json(program, finding.ran_before),
        source=finding.described.source,
        script=script,
        applied=applied,
        fault=fault_of(divergence, names) + when,
        steps=len(program.body),
        subject=about,
        expected=expected,
        actual=actual,
        variable=names[0] if names else None,
        expected_tensors=tuple(_stored(*named) for named in _expected_side(moment).items()),
        actual_tensors=tuple(_stored(*named) for named in (divergence.evidence or {}).items()),
        needs=needs(case) if finding.minimal else "",
    )


def _circumstances(program: Program, divergence: Divergence, moment: Moment) -> Iterator[str]:
    if moment.error and divergence.aspect not in ("error", "process"):
        step = clip(Printer().expression(moment.step), 80) if moment.step else "the call"
        yield f"after {step} raised"
    if len(program.calls) > 1:
        yield f"in call {divergence.call + 1}"
    if divergence.run:
        yield f"in run {divergence.run + 1}"


def _culprit_first(program: Program, divergence: Divergence, moment: Moment) -> tuple[str, ...]:
    """Of two tensors whose sharing is wrong, it is the one that was made or changed last."""
    made = [name for step in program.setup for name in step.results] + list(program.params)
    made += [name for step in program.body for name in step.results]
    made += moment.step.destinations if moment.step else []
    ages = {name: at for at, name in enumerate(made)}
    return tuple(sorted(divergence.names, key=lambda name: -ages.get(name, len(made))))


def _subject(whole: bool, divergence: Divergence, moment: Moment) -> str:
    if divergence.names:
        return _WORDING[divergence.aspect].format(*divergence.names)
    what = "number of results" if divergence.aspect == "results" else "outcome"
    if moment.step and not whole:
        return f"{what} of {clip(Printer().expression(moment.step), 200)}"
    return f"{what} of the program"


def _texts(divergence: Divergence) -> tuple[str, str]:
    expected, actual = divergence.expected, divergence.actual
    if divergence.aspect == "error":
        return clip(expected or "no error", 1000), clip(actual or "no error", 1000)
    if not (isinstance(expected, list) and isinstance(actual, list)):
        return clip(str(expected), 1000), clip(str(actual), 1000)
    first = first_difference(expected, actual)
    start = 0 if first < _SHOWN else first
    return _window(expected, start), _window(actual, start)


def _window(values: list[Any], start: int) -> str:
    shown = list(_as_text(values[start : start + _SHOWN]))
    lead = [f"({start} equal)"] if start else []
    return f"[{', '.join(lead + shown + ['...'] * (len(values) > start + _SHOWN))}]"


def _expected_side(moment: Moment) -> dict[str, Observation]:
    """The storages have changed since, so their cells are put together from what was seen."""
    tensors, side = moment.tensors, {}
    numbers = {s: n for n, s in enumerate(dict.fromkeys(x.storage for x in tensors.values()))}
    for name, x in tensors.items():
        count = x.storage.nbytes() // DTYPES[x.dtype].itemsize
        memory = None
        if count <= PICTURED:
            cells = dict(enumerate(x.storage.cells(DTYPES[x.dtype])))
            for other in tensors.values():
                if (other.storage, other.dtype, other.bits) == (x.storage, x.dtype, x.bits):
                    cells |= enumerate(other.memory or ())
                    cells |= zip(other.layout.addresses(), other.values)
            memory = [cells.get(at) for at in range(count)]
        values: Any = x.values if len(x.values) <= PICTURED else None
        side[name] = x._replace(values=values, storage=numbers[x.storage], memory=memory)
    return side


def _stored(name: str, x: Observation) -> record.TensorState:
    return record.TensorState(
        name,
        tuple(map(int, x.shape)),
        x.dtype,
        x.strides and tuple(map(int, x.strides)),
        x.offset,
        x.storage,
        None if x.values is None else _as_text(x.values),
        None if x.memory is None else _as_text(x.memory),
    )


def _as_text(values: Sequence[Any]) -> tuple[str, ...]:
    return tuple("?" if value is None else str(value) for value in values)


def fault_of(divergence: Divergence, names: tuple[str, ...]) -> str:
    """`names` are the divergence's, with the one at fault first."""
    kind, aspect, expected = divergence[:3]
    if aspect in ("error", "process"):
        return outcome_of(divergence)
    if kind == "aliasing":
        how = (
            "should share storage with {1}, and does not"
            if expected
            else "wrongly shares storage with {1}"
        )
        return f"{{0}} {how}".format(*names)
    if not names:
        return "wrong number of results"
    return _OF_A_TENSOR.get(aspect, f"wrong {aspect} of {{}}").format(*names)
