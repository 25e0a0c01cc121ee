"""From a call's run on packed copies: what can be laid out, and what a pass will not speak for."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import starmap

import torch
from torch.autograd.function import Function, FunctionMeta

from stridecheck.conformance.calls.judging.refusals import gist
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.call import MOST_HELD
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.placing import most_far_slices
from stridecheck.conformance.calls.running.results import Opaque
from stridecheck.conformance.calls.running.values import repeats
from stridecheck.conformance.calls.state.references import is_theirs
from stridecheck.conformance.calls.state.undoing import is_array
from stridecheck.conformance.rounding.tensors import is_inexact, rounds
from stridecheck.conformance.torch_internals.dynamo import may_run_uncompiled
from stridecheck.conformance.torch_internals.tensors import storage_id
from stridecheck.reports.gaps import Gap, Reason
from stridecheck.strategies.calls.arrangement import TRAITS, Arrangement
from stridecheck.strategies.calls.plan import (
    MOST_CONFIGS,
    Outline,
    Slot,
    far_dims,
    usual_examples,
)
from stridecheck.strategies.calls.trial import BOUNDS, HUGE, REFERENCE, SAVED, CallKey

_MOST_SHARED = 2**28  # bytes


def outline_of(twins: Twins, key: CallKey, seed: int) -> Outline:
    """The call's own seed wins."""
    call, slots, sharing = twins.call, {}, _sharing(twins)
    for name, x in twins.given.outcome.inputs.items():
        if not call.is_fixed(name):
            given = call.as_given(name) if name in call.tensors else Arrangement(tuple(x.shape))
            shares = name in sharing and sharing[name] <= _MOST_SHARED
            far = far_dims(
                tuple(x.shape if call.tries_everything else x.shape[:-1]), most_far_slices(x)
            )
            traits = _traits_for(twins, name, given, shares)
            slots[name] = Slot(given, traits, far, name in call.held, not is_inexact(x))
    usual = usual_examples(slots.values()) * call.draws_layouts
    return Outline(
        key,
        slots,
        twins.starts_packed,
        bool(twins.changes),
        usual if call.options.examples is None else call.options.examples,
        seed if call.options.seed is None else call.options.seed,
        frozenset(name for name in slots if is_among(name, call.focus)),
        (BOUNDS,) * (call.has_margins and call.options.bounds)
        + (REFERENCE,) * bool(twins.reference)
        + (HUGE,) * (HUGE in call.options.extra_layouts and call.is_drawn),
        twins.given.outcome.launches.configs,
        twins.given.outcome.launches.accesses,
    )


def _sharing(twins: Twins) -> dict[str, int]:
    """The tensors that share a storage to which nothing is written, with its size in bytes."""
    call, groups = twins.call, defaultdict(list)
    for name, x in call.tensors.items():
        groups[storage_id(x.untyped_storage())].append(name)
    written = twins.given.outcome.written
    shared = (n for g in groups.values() if len(g) > 1 and written.isdisjoint(g) for n in g)
    return {name: call.tensors[name].untyped_storage().nbytes() for name in shared}


def _traits_for(twins: Twins, name: str, given: Arrangement, shares: bool) -> frozenset[str]:
    """What happens to such a tensor in practice, and what has happened to the example."""
    call, outcome = twins.call, twins.given.outcome
    x, is_ours = outcome.inputs[name], name not in call.tensors
    is_dense = is_among(name, [SAVED]) if is_ours else call.is_parameter(name)
    is_written = name in outcome.written and not twins.is_scratch(name)
    asked = call.tries_everything or "negative" in call.options.extra_layouts
    lacking = {
        "expanded": is_dense or is_written,
        "overlapping": is_dense or is_ours or is_written or twins.is_scratch(name),
        "conjugate": not x.is_complex(),
        "negative": not asked or x.dtype not in (torch.float32, torch.float64),
        "far": is_dense or not most_far_slices(x),
        "shared": not shares,
    }
    skipped = {*call.options.skip_layouts}
    skipped |= {"overlapping"} if skipped & {"expanded", "padded"} else set()  # it is like both
    own = () if is_written and given.overlaps else given.names
    return frozenset(t for t in TRAITS if t in own or not lacking.get(t)) - skipped


def why_unchecked(twins: Twins, outline: Outline) -> Gap | None:
    """Why no trial of the call could show anything, if none could."""
    given = twins.given
    if not outline.has_layouts:
        return Reason.NO_OTHER_LAYOUT()
    answers = [place for place in twins.answers if place not in twins.spare]
    if any(given.steady(p) or p in given.unwritten.keys() - given.untouched for p in answers):
        return None
    return (
        Reason.ALL_UNSTEADY()
        if given.unsteady or given.unwritten or given.formless
        else Reason.NO_ELEMENTS()
    )


def gaps_in(twins: Twins, outline: Outline) -> list[Gap]:
    """Those of which too little is left to compare bar a pass, if the user chose the call."""
    key, is_chosen = outline.call, twins.call.is_chosen
    gaps = [*twins.gaps, *_in_arguments(twins, outline), *_in_results(twins)]
    unsteady = [
        gap.of(key.op, "required", str(key)) if bars and is_chosen else gap.of(key.op)
        for gap, bars in _unsteady(twins)
    ]
    return [*(gap.of(key.op) for gap in gaps), *unsteady]


def _in_arguments(twins: Twins, outline: Outline) -> Iterator[Gap]:
    call, outcome = twins.call, twins.given.outcome
    unvaried = [
        (n, why) for n, why in call.unvaried.items() if n not in call.held or why != "empty"
    ]
    yield from starmap(Reason.NOT_VARIED, unvaried)
    yield from starmap(Reason.SAME_TENSOR, call.repeats.items())
    yield from (Reason.GLOBAL(name) for name, way in call.held.items() if way.is_global)
    if len(call.held) > MOST_HELD:
        yield Reason.TOO_MANY_HELD(f"{len(call.held):,}", f"{MOST_HELD:,}")
    large = (name for name, size in _sharing(twins).items() if size > _MOST_SHARED)
    yield from (Reason.LARGE_STORAGE(name, _MOST_SHARED >> 20) for name in large)
    if may_run_uncompiled() and not call.prefers_no_mode:
        yield Reason.NOT_COMPILED()
    if HUGE in call.options.extra_layouts and not call.is_drawn:
        yield Reason.NO_HUGE_SIZE("its args are no function of sizes")
    if not call.options.bounds:
        yield Reason.BOUNDS_SKIPPED()
    if (configs := outcome.launches.configs) > MOST_CONFIGS:
        yield Reason.MORE_CONFIGS(configs, MOST_CONFIGS)
    yield from outcome.launches.gaps
    yield from map(Reason.ARGUMENT_SKIPPED, call.skipped)
    yield from map(Reason.LAYOUT_SKIPPED, call.options.skip_layouts)
    for name, slot in outline.slots.items():
        x = outcome.inputs[name]
        if not (most := most_far_slices(x)):
            yield Reason.NO_CUDA_BINDINGS() if x.is_cuda else Reason.FAR_DEVICE(x.device.type)
        elif "far" in slot.traits and max(x.shape[:-1], default=0) > most and not call.is_drawn:
            yield Reason.FAR_TOO_LONG(name, f"{most:,}")
        if not (x.is_cpu or x.is_cuda) and BOUNDS in outline.asks:
            yield Reason.NO_MARGINS(x.device.type)
        if not rounds(x) and name not in twins.changes and repeats(x):
            yield Reason.WEAK_INDICES(name)


def _in_results(twins: Twins) -> Iterator[Gap]:
    call, given, outcome = twins.call, twins.given, twins.given.outcome
    yield from (Reason.SCRATCH(place) for place in twins.answers if place in twins.spare)
    for place, part in outcome.parts.items():
        if isinstance(part, Opaque):
            yield Reason.OPAQUE(place, part.type)
        elif place in given.unwritten and place not in twins.spare:
            yield Reason.UNWRITTEN(
                f"{part.numel() - given.steady(place):,}", f"{part.numel():,}", place
            )
    yield from (
        Reason.NO_FAKE(f"{op}: {gist(error)}") for op, error in outcome.watch.fake_errors.items()
    )
    if any(is_array(x) and id(x) in twins.moved for x in twins.state.every(object)):
        yield Reason.OTHER_WRITES()
    for function in twins.state.every(FunctionMeta):
        if is_theirs(function.__module__) and getattr(function, "jvp", None) is not Function.jvp:
            yield Reason.FORWARD_MODE(function.__name__)
    if call.has_own_leaves and not twins.gaps and not outcome.differentiable:
        yield Reason.NO_GRADIENT() if call.options.gradients else Reason.GRADIENTS_SKIPPED()


def _unsteady(twins: Twins) -> Iterator[tuple[Gap, bool]]:
    """With whether it is most of a tensor. Another part may be a time or an id."""
    given = twins.given
    for place, part in ((p, y) for p, y in given.outcome.parts.items() if p not in twins.spare):
        is_tensor = place.aspect != "result" or place.name in given.outcome.tensors
        if place in given.formless:
            yield Reason.UNSTEADY(place), is_tensor
        elif place in given.unsteady:
            count, total = part.numel() - given.steady(place), part.numel()
            yield (
                Reason.UNSTEADY_ELEMENTS(f"{count:,}", f"{total:,}", place),
                is_tensor and 2 * count > total,
            )
