"""Put what was logged into words, as the notes that plain `explain` has too."""

from collections.abc import Iterator
from dataclasses import replace

from stridecheck.conformance.explain.events import Event, Operand
from stridecheck.conformance.explain.places import Step, written_at
from stridecheck.reference_impl.explain import merging
from stridecheck.reference_impl.explain.notes import Fix, Note, Shown, in_bytes
from stridecheck.reference_impl.explain.rereading import Rereading
from stridecheck.reference_impl.explain.spelling import written
from stridecheck.reference_impl.layout.reshape import CannotMerge, view
from stridecheck.reports.wording import counted, one_line

_ONE_VIEW = (  # so `.contiguous()` can follow
    *("permute", "t", "T", "mT", "H", "transpose", "swapaxes", "swapdims", "movedim", "moveaxis"),
    *("indexing", "narrow", "select", "expand", "expand_as", "diagonal", "unfold", "as_strided"),
)
_UNSEEN = (
    "cause: not seen. The tensor came laid out so, as a gradient does from autograd, "
    "or from code that was not followed."
)


def refused_view(event: Event) -> Note:
    x, times = event.operand, f", {counted(event.count, 'time')}" * (event.count > 1)
    remarks, fixes, tensors = [*_where(event.step)], list[Fix](), list[Shown]()
    ending: list[str] = []
    is_check = event.step.op == "is_contiguous"
    if is_check:
        remarks += _facts(x)
    elif x and (refusal := _refusal(x)):
        remarks += [
            f"This shape cannot be a view{times}.",
            *merging.arithmetic(refusal, x.call.name),
        ]
        fixes, ending = merging.fixes(refusal, x.call, x.dtype), merging.dead_end(refusal)
        tensors = [Shown(x.call.name, x.layout, x.dtype, 1, x.layout.extent, "the operand")]
    elif x and isinstance(rereading := x.wanted, Rereading):
        remarks += [f"This cannot be a view{times}.", *rereading.needs(x.layout, x.call.name)]
        fixes = rereading.fixes(x.layout, x.call.operand, lambda new: not rereading.obstacles(new))
    else:
        remarks += [f"{event.step.op} raised{times}: {one_line(event.error)}", *_facts(x)]
        fixes = (
            [Fix(f"{x.call.operand}.contiguous()", "copies it, and any view is then possible")]
            if x
            else []
        )
    if event.within:
        on = f", on {x.call.operand}" if x and x.call.operand else ""
        remarks.insert(len([*_where(event.step)]), f"The view is {event.within}'s own{on}.")
    if event.within or is_check:
        fixes, ending = _at_the_cause(event), []
    heading = f"{'not contiguous' if is_check else 'refused view'}: {event.place}"
    return _printable(
        Note(
            None,
            heading,
            remarks=[*remarks, *_causes(event), *ending],
            fixes=fixes,
            pictured=tensors,
        )
    )


def hidden_copy(event: Event) -> Note:
    x = event.operand
    refusal = x and _refusal(x)
    remarks = [
        *_where(event.step),
        f"{event.step.op} copied {counted(event.count, 'time')}, {in_bytes(event.nbytes)} in all.",
        *(merging.arithmetic(refusal, x.call.name)[:2] if x and refusal else _facts(x)),
        *_causes(event),
    ]
    return _printable(Note(None, f"hidden copy: {event.place}", remarks=remarks))


def lost_write(event: Event) -> Note:
    assert event.copy is not None
    remarks = [
        *_where(event.step),
        f"Warning: {event.step.op} wrote to a copy, {counted(event.count, 'time')}, "
        "so the write never reached the original.",
        *_named("copied at", event.copy.step),
        *_causes(event),
    ]
    return _printable(Note(None, f"lost write: {event.place}", remarks=remarks))


def _at_the_cause(event: Event) -> list[Fix]:
    """The line that fails may be out of the user's reach."""
    steps = (event.blamed | event.also).values()
    nodes = [written_at(s.place, s.op)[:1] * (s.op in _ONE_VIEW and not s.caller) for s in steps]
    if nodes and all(nodes):
        how = "copies it there" + ", if all of these are made" * (len(nodes) > 1)
        return [
            Fix(f"{written(n)}.contiguous()", f"at {s.place}; {how}")
            for s, [n] in zip(steps, nodes)
        ]
    name = event.operand.call.operand.removesuffix(".grad") if event.operand else ""
    return [Fix(f"{name}.contiguous()", "copies it; use that in its place from the cause on")]


def _refusal(x: Operand) -> CannotMerge | None:
    try:
        view(x.layout, x.wanted if isinstance(x.wanted, tuple) else x.layout.sizes)
    except CannotMerge as refusal:
        return refusal
    return None


def _facts(x: Operand | None) -> list[str]:
    return (
        [f"{x.call.name} has shape {x.layout.sizes} and strides {x.layout.strides}."] if x else []
    )


def _causes(event: Event) -> Iterator[str]:
    for step in event.blamed.values():
        yield from _named("cause", step) if step.op else [_UNSEEN]
    for place, step in event.also.items():
        if step.op and place not in event.blamed:
            yield from _named("also in the way", step)


def _named(label: str, step: Step) -> Iterator[str]:
    yield f"{label}: {step.place} ({step.op})"
    yield from (f"    {line}" for line in _where(step))


def _where(step: Step) -> Iterator[str]:
    if step.place.source:
        yield f"> {step.place.source}"
    if step.caller:
        yield f"called from: {step.caller}"


def _printable(note: Note) -> Note:
    remarks = [one_line(remark, 4096) for remark in note.remarks]
    return replace(note, code=one_line(note.code, 4096), remarks=remarks)
