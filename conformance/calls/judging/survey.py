"""From a call's run on packed copies: what can be laid out, and what a pass will not speak for."""

from collections.abc import Iterator

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.compiled import may_run_uncompiled
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.results import Opaque
from stridecheck.conformance.calls.running.values import repeats, rounds
from stridecheck.conformance.calls.state.references import reachable
from stridecheck.strategies.calls.arrangement import TRAITS, Arrangement
from stridecheck.strategies.calls.plan import DEFAULT_EXAMPLES, MOST_FAR_SLICES, Outline, Slot
from stridecheck.strategies.calls.trial import SAVED, CallKey


def outline_of(twins: Twins, key: CallKey, seed: int, examples: int | None = None) -> Outline:
    """The call's own options win over `seed` and `examples`."""
    call, slots = twins.call, {}
    for name, x in twins.given.outcome.inputs.items():
        if not is_among(name, call.skipped):
            given = call.as_given(name) if name in call.tensors else Arrangement(tuple(x.shape))
            slots[name] = Slot(given, _traits_for(twins, name, x))
    budgets = (call.options.examples, examples, DEFAULT_EXAMPLES)
    return Outline(
        key,
        slots,
        twins.starts_packed,
        bool(twins.dull),
        next(budget for budget in budgets if budget is not None),
        seed if call.options.seed is None else call.options.seed,
        frozenset(name for name in slots if is_among(name, call.focus)),
    )


def _traits_for(twins: Twins, name: str, x: Tensor) -> frozenset[str]:
    saved = name not in twins.call.tensors and is_among(name, [SAVED])
    lacking = {
        "expanded": saved or (name in twins.given.outcome.written and not twins.is_scratch(name)),
        "conjugate": not x.is_complex(),
        "negative": x.dtype not in (torch.float32, torch.float64),
        "far": saved or not x.is_cpu,
    }
    return frozenset(t for t in TRAITS if not lacking.get(t)) - {*twins.call.options.skip_layouts}


def why_unchecked(twins: Twins, outline: Outline) -> str | None:
    """Why no trial of the call could show anything, if none could."""
    given = twins.given
    if not any(trial.layouts for trial in outline.named()):
        return "none of its tensors can be given another layout"
    answers = [
        place
        for place in given.outcome.parts
        if place.aspect != "write"
        or (place.name in given.outcome.written and not twins.is_scratch(place.name))
    ]
    if any(given.steady(place) for place in answers):
        return None
    if given.unsteady or given.formless:
        return "all that it gives differs between two runs on the same arguments"
    return "it returns no elements, and writes none to an argument that is compared"


def notes_on(twins: Twins, outline: Outline) -> list[str]:
    """Each completes "Not checked: ..."."""
    return [*sorted(twins.notes), *_on_arguments(twins, outline), *_on_results(twins)]


def _on_arguments(twins: Twins, outline: Outline) -> Iterator[str]:
    call, outcome = twins.call, twins.given.outcome
    yield from (f"{name} is {why}, and was not varied" for name, why in call.unvaried.items())
    yield from (
        f"{name} is {first} again, and was not varied alone" for name, first in call.repeats.items()
    )
    if may_run_uncompiled() and not call.prefers_no_mode:
        yield "any torch.compile within it was off, as this version of torch requires"
    yield from (f"{name} was not varied, as asked" for name in call.skipped)
    yield from (f"{trait} layouts were not tried, as asked" for trait in call.options.skip_layouts)
    for name, leaf in zip(call.names, call.leaves):
        within = () if isinstance(leaf, Tensor) else reachable([leaf], shared=False).values()
        if any(issubclass(type(x), Tensor) for x, _ in within):
            yield f"the tensors within {name}, a {type(leaf).__name__}, were not varied"
    for name in outline.slots:
        x = outcome.inputs[name]
        if not x.is_cpu:
            yield f"far strides were not tried on {x.device.type}"
        elif max(x.shape, default=0) > MOST_FAR_SLICES:
            yield f"far strides were not tried on {name}'s dimensions above {MOST_FAR_SLICES:,}"
        if not rounds(x) and name not in twins.dull and repeats(x):
            yield f"the check of {name} was weak: its values repeat, and may be indices"
    for name in sorted(outcome.written):
        if twins.is_scratch(name):
            yield f"{name} is overwritten, and was taken for scratch space"


def _on_results(twins: Twins) -> Iterator[str]:
    call, given = twins.call, twins.given
    for place, part in given.outcome.parts.items():
        if isinstance(part, Opaque):
            yield f"{place} is a {part.type}, which cannot be compared"
        elif place in given.formless:
            yield f"{place} differs from run to run, and was left out"
        elif place in given.unsteady:
            count = f"{part.numel() - given.steady(place):,} of the {part.numel():,} elements"
            yield f"{count} of {place} differ from run to run, and were left out"
    wanted = any(x.requires_grad for x in call.tensors.values())
    if wanted and not twins.notes and not given.outcome.differentiable:
        why = "as no result has one" if call.options.gradients else "as asked"
        yield f"gradients were left out, {why}"
