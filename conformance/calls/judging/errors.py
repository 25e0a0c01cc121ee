"""What an error on one layout means: a refusal, something that cannot be checked, or a finding."""

from collections.abc import Hashable

import torch
from torch import Tensor

from stridecheck.conformance.calls.judging.refusals import (
    gist,
    is_deliberate,
    is_from_a_lazy_bits_fallback,
    layer_that_refused,
    site_of,
    writes_to_overlap,
)
from stridecheck.conformance.calls.judging.twins import Twins
from stridecheck.conformance.calls.running.options import is_among
from stridecheck.conformance.calls.running.runs import Tile
from stridecheck.conformance.calls.running.watch import Watch
from stridecheck.conformance.rounding.tensors import is_inexact
from stridecheck.reports.gaps import NotChecked, Reason
from stridecheck.strategies.calls.trial import INCOMING, Trial


def is_refusal(twins: Twins, trial: Trial, error: BaseException) -> bool:
    """Raises NotChecked."""
    call = twins.call
    lazy = any("negative" in laid or "conjugate" in laid for _, laid in trial.layouts)
    if lazy and not call.own_op and is_from_a_lazy_bits_fallback(error):
        raise NotChecked(Reason.LAZY_BITS())
    # A caller chooses what an argument looks like, but autograd expands gradients by itself.
    written = {n for n in twins.expectation(trial).outcome.written if not is_among(n, [INCOMING])}
    written |= call.held.keys()  # through `.data`, a write of equal values leaves no trace
    if writes_to_overlap(error) and any(
        laid.overlaps and n in written for n, laid in trial.layouts
    ):
        return True
    refused = is_deliberate(error, call.own_op, lambda: twins.outcome(trial))
    if refused and call.prefers_no_mode:  # only a dispatch mode can tell which op raised
        watched = twins.outcome(trial, Watch).error
        refused = watched is not None and is_deliberate(watched, call.own_op)
    if not refused and call.is_unsupported(error):
        raise NotChecked(Reason.UNSUPPORTED(gist(error)))
    seen = site_of(error), frozenset(name for name, _ in trial.layouts)
    if refused and (call.own_op or seen in twins.refusals or _ignores_values(twins, trial, *seen)):
        twins.refusals.add(seen)
        return True
    layer = call.unpassed(trial.layouts) and layer_that_refused(error)
    if layer and _ignores_values(twins, trial, *seen):
        raise NotChecked(Reason.PYTORCHS(layer))
    return False


def _ignores_values(twins: Twins, trial: Trial, site: Hashable, laid: frozenset[str]) -> bool:
    """No read can be wrong where all the memory holds one value, so only a refusal is left. If
    the call rejects such values, memory gets the packed ones, for a read that ignores strides."""
    floats = {name for name, x in twins.given.outcome.inputs.items() if is_inexact(x)}
    for names in dict.fromkeys([laid | floats, laid]):  # a result may take its layout from one
        constant = Tile(names, torch.zeros_like if trial.is_far else _one_value)  # as far gaps are
        if not (rejected := site_of(twins.tiled_twin(trial, constant).error)):
            return site_of(twins.outcome(trial, tile=constant).error) == site
    return rejected != site and bool(twins.outcome(trial, tile=Tile(laid)).error)


def _one_value(values: Tensor) -> Tensor:
    """With a length or a mask of 0, the call might have nothing to do."""
    return values[:1] if is_inexact(values) else values.long().max().to(values.dtype)[None]
