"""From a call's run on packed copies: what can be laid out, and what a pass will not speak for."""

from collections.abc import Iterator
from itertools import starmap

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.results import Opaque
from stridecheck.conformance.calls.running.values import repeats
from stridecheck.conformance.calls.state.references import reachable
from stridecheck.conformance.rounding.tensors import rounds
from stridecheck.conformance.torch_internals.dynamo import may_run_uncompiled
from stridecheck.reports.gaps import Gap, Reason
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


def why_unchecked(twins: Twins, outline: Outline) -> Gap | None:
    """Why no trial of the call could show anything, if none could."""
    given = twins.given
    if not any(trial.layouts for trial in outline.named()):
        return Reason.NO_OTHER_LAYOUT()
    answers = [
        place
        for place in given.outcome.parts
        if place.aspect != "write"
        or (place.name in given.outcome.written and not twins.is_scratch(place.name))
    ]
    if any(given.steady(place) for place in answers):
        return None
    return Reason.ALL_UNSTEADY() if given.unsteady or given.formless else Reason.NO_ELEMENTS()


def gaps_in(twins: Twins, outline: Outline) -> list[Gap]:
    return [*twins.gaps, *_in_arguments(twins, outline), *_in_results(twins)]


def _in_arguments(twins: Twins, outline: Outline) -> Iterator[Gap]:
    call, outcome = twins.call, twins.given.outcome
    yield from starmap(Reason.NOT_VARIED, call.unvaried.items())
    yield from starmap(Reason.SAME_TENSOR, call.repeats.items())
    if may_run_uncompiled() and not call.prefers_no_mode:
        yield Reason.NOT_COMPILED()
    yield from map(Reason.ARGUMENT_SKIPPED, call.skipped)
    yield from map(Reason.LAYOUT_SKIPPED, call.options.skip_layouts)
    for name, leaf in zip(call.names, call.leaves):
        within = () if isinstance(leaf, Tensor) else reachable([leaf], shared=False).values()
        if any(issubclass(type(x), Tensor) for x, _ in within):
            yield Reason.WITHIN_AN_OBJECT(name, type(leaf).__name__)
    for name in outline.slots:
        x = outcome.inputs[name]
        if not x.is_cpu:
            yield Reason.FAR_DEVICE(x.device.type)
        elif max(x.shape, default=0) > MOST_FAR_SLICES:
            yield Reason.FAR_TOO_LONG(name, f"{MOST_FAR_SLICES:,}")
        if not rounds(x) and name not in twins.dull and repeats(x):
            yield Reason.WEAK_INDICES(name)
    yield from map(Reason.SCRATCH, filter(twins.is_scratch, sorted(outcome.written)))


def _in_results(twins: Twins) -> Iterator[Gap]:
    call, given = twins.call, twins.given
    for place, part in given.outcome.parts.items():
        if isinstance(part, Opaque):
            yield Reason.OPAQUE(place, part.type)
        elif place in given.formless:
            yield Reason.UNSTEADY(place)
        elif place in given.unsteady:
            every = part.numel()
            yield Reason.UNSTEADY_ELEMENTS(f"{every - given.steady(place):,}", f"{every:,}", place)
    wanted = any(x.requires_grad for x in call.tensors.values())
    if wanted and not twins.gaps and not given.outcome.differentiable:
        yield Reason.NO_GRADIENT() if call.options.gradients else Reason.GRADIENTS_SKIPPED()
